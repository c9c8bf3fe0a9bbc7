// Collectives that only move data, over messages. Costs are for p ranks and n bytes in all.

import { offsetsOf } from "../../core/counts.ts";
import { copyElements, type ElementType, type TypedArray } from "../../core/element_types.ts";
import type { Steps } from "../../runtime/steps.ts";
import { setup } from "../../runtime/rank_state.ts";
import type { Task } from "../../runtime/task.ts";
import { blockOf, type Peers } from "./peers.ts";

/** Up to this many ranks, one round of direct messages beats several of forwarding. */
const FEW_RANKS = 3;

const forwards = (peers: Peers, bytes: number) =>
  peers.size > FEW_RANKS && bytes <= setup.tuning.gathered_bytes;

/** Binomial tree: log2(p) steps, and each rank receives n once. */
export function* bcast(peers: Peers, data: TypedArray, root: number): Steps {
  const place = (peers.rank - root + peers.size) % peers.size;
  const span = place === 0 ? 2 ** Math.ceil(Math.log2(peers.size)) : place & -place;
  if (place !== 0) yield peers.recv(data, peers.after(-span));
  const sends: Task[] = [];
  for (let distance = span >> 1; distance > 0; distance >>= 1) {
    if (place + distance < peers.size) sends.push(peers.send(data, peers.after(distance)));
  }
  yield* sends;
}

/** One step, in which the root receives p messages. `counts` and `output` are the root's. */
export function* gather(
  peers: Peers,
  input: TypedArray,
  output: TypedArray | undefined,
  counts: readonly number[] | undefined,
  root: number,
): Steps {
  if (peers.rank !== root) return yield peers.send(input, root);
  const offsets = offsetsOf(counts!), receives: Task[] = [];
  for (let peer = 0; peer < peers.size; peer++) {
    if (peer !== root) receives.push(peers.recv(blockOf(output!, offsets, peer), peer));
  }
  copyElements(output!, input, offsets[root]);
  yield* receives;
}

/** One step, in which the root sends p messages. `input` and `counts` are the root's. */
export function* scatter(
  peers: Peers,
  input: TypedArray | undefined,
  counts: readonly number[],
  output: TypedArray,
  root: number,
): Steps {
  if (peers.rank !== root) return yield peers.recv(output, root);
  const offsets = offsetsOf(counts), sends: Task[] = [];
  for (let distance = 1; distance < peers.size; distance++) {
    const peer = peers.after(distance);
    sends.push(peers.send(blockOf(input!, offsets, peer), peer));
  }
  copyElements(output, blockOf(input!, offsets, root));
  yield* sends;
}

/** One step of p messages per rank, each copied once. */
function* exchange(
  peers: Peers,
  outgoing: (dest: number) => TypedArray,
  incoming: (source: number) => TypedArray,
): Steps {
  const tasks: Task[] = [];
  for (let distance = 1; distance < peers.size; distance++) {
    const source = peers.after(-distance), dest = peers.after(distance);
    tasks.push(peers.send(outgoing(dest), dest), peers.recv(incoming(source), source));
  }
  copyElements(incoming(peers.rank), outgoing(peers.rank));
  yield* tasks;
}

/** Small: Bruck's algorithm, log2(p) steps that double what a rank holds. Large: one exchange. */
export function* allgather(
  peers: Peers,
  type: ElementType,
  input: TypedArray,
  output: TypedArray,
  counts: readonly number[],
): Steps {
  const { rank, size } = peers, offsets = offsetsOf(counts);
  if (!forwards(peers, output.byteLength)) {
    return yield* exchange(peers, () => input, (peer) => blockOf(output, offsets, peer));
  }
  // Blocks pile up in ring order from this rank's own, and are turned to rank order at the end.
  const pile = peers.array(type, output.length);
  const ends = offsetsOf(counts.map((_, distance) => counts[peers.after(distance)]!));
  copyElements(pile, input);
  for (let held = 1; held < size; held *= 2) {
    const blocks = Math.min(held, size - held);
    const target = pile.subarray(ends[held], ends[held + blocks]);
    yield* peers.swap(
      pile.subarray(0, ends[blocks]),
      peers.after(-held),
      target,
      peers.after(held),
    );
  }
  copyElements(output, pile.subarray(0, ends[size - rank]), offsets[rank]);
  copyElements(output, pile.subarray(ends[size - rank]));
}

/** Every rank's `values`, which have one length, in rank order. */
export function* allgatherEqual(
  peers: Peers,
  type: ElementType,
  values: TypedArray,
): Steps<TypedArray> {
  const all = peers.array(type, peers.size * values.length);
  yield* allgather(peers, type, values, all, new Array(peers.size).fill(values.length));
  return all;
}

/** One exchange. */
export function alltoall(peers: Peers, input: TypedArray, output: TypedArray): Steps {
  const count = input.length / peers.size;
  const block = (array: TypedArray, at: number) => array.subarray(at * count, (at + 1) * count);
  return exchange(peers, (peer) => block(input, peer), (peer) => block(output, peer));
}
