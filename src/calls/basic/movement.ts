// Collectives that only move data, over messages. Costs are for p ranks and n bytes in all.

import { offsetsOf } from "../../core/counts.ts";
import { copyElements, type ElementType, type TypedArray } from "../../core/element_types.ts";
import type { Steps } from "../../runtime/progress.ts";
import { setup } from "../../runtime/rank_state.ts";
import type { Task } from "../../runtime/task.ts";
import { blockOf, type Peers } from "./peers.ts";

const NOTHING = new Uint8Array(0);

/** Up to this many ranks, one round of direct messages beats several of forwarding. */
const FEW_RANKS = 3;

const forwards = (peers: Peers, bytes: number) =>
  peers.size > FEW_RANKS && bytes <= setup.tuning.gathered_bytes;

/** Dissemination: log2(p) steps. */
export function* barrier(peers: Peers): Steps {
  for (let distance = 1; distance < peers.size; distance *= 2) {
    yield* peers.swap(NOTHING, peers.after(distance), NOTHING, peers.after(-distance));
  }
}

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

/** One step, in which the root sends p messages. Returns `output`, or a new array without one. */
export function* scatter(
  peers: Peers,
  type: ElementType,
  input: TypedArray | undefined,
  counts: readonly number[] | undefined,
  output: TypedArray | undefined,
  root: number,
): Steps<TypedArray> {
  if (peers.rank !== root) {
    const receive = output ? peers.recv(output, root) : peers.recvNew(type, root);
    yield receive;
    return receive.result().data as TypedArray;
  }
  const offsets = offsetsOf(counts!), sends: Task[] = [];
  for (let distance = 1; distance < peers.size; distance++) {
    const peer = peers.after(distance);
    sends.push(peers.send(blockOf(input!, offsets, peer), peer));
  }
  output ??= new type.array(counts![root]!);
  copyElements(output, blockOf(input!, offsets, root));
  yield* sends;
  return output;
}

/** One step of p messages per rank, each copied once. `sendsEmpty` keeps all pairs in touch. */
function* exchange(
  peers: Peers,
  outgoing: (dest: number) => TypedArray,
  incoming: (source: number) => TypedArray,
  sendsEmpty: boolean,
): Steps {
  const tasks: Task[] = [];
  for (let distance = 1; distance < peers.size; distance++) {
    const source = peers.after(-distance), dest = peers.after(distance);
    const target = incoming(source), data = outgoing(dest);
    if (sendsEmpty || data.length > 0) tasks.push(peers.send(data, dest));
    if (sendsEmpty || target.length > 0) tasks.push(peers.recv(target, source));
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
    return yield* exchange(peers, () => input, (peer) => blockOf(output, offsets, peer), true);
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
export function* allgatherNumbers(
  peers: Peers,
  type: ElementType,
  values: TypedArray,
): Steps<TypedArray> {
  const all = peers.array(type, peers.size * values.length);
  yield* allgather(peers, type, values, all, new Array(peers.size).fill(values.length));
  return all;
}

/** One exchange, in which empty blocks are not sent. The ranks have agreed on the counts. */
export function alltoallv(
  peers: Peers,
  input: TypedArray,
  sendCounts: readonly number[],
  output: TypedArray,
  recvCounts: readonly number[],
): Steps {
  const from = offsetsOf(sendCounts), to = offsetsOf(recvCounts);
  return exchange(peers, (p) => blockOf(input, from, p), (p) => blockOf(output, to, p), false);
}

/** Small: Bruck's algorithm, log2(p) steps of n/2 bytes. Large: one exchange. */
export function* alltoall(
  peers: Peers,
  type: ElementType,
  input: TypedArray,
  output: TypedArray,
): Steps {
  const { rank, size } = peers, count = input.length / size;
  const block = (array: TypedArray, at: number) => array.subarray(at * count, (at + 1) * count);
  // Forwarding copies each block log2(p) times, which pays only while blocks are tiny.
  if (!forwards(peers, input.byteLength) || count * type.bytes > 256) {
    return yield* exchange(peers, (p) => block(input, p), (p) => block(output, p), true);
  }
  // Place d holds the block that must travel d ranks on. It moves once for each set bit of d.
  const places = peers.array(type, input.length), parcels = peers.array(type, input.length);
  copyElements(places, input.subarray(rank * count));
  copyElements(places, input.subarray(0, rank * count), (size - rank) * count);
  for (let bit = 1; bit < size; bit *= 2) {
    const moving = Array.from({ length: size }, (_, place) => place).filter((at) => at & bit);
    const length = moving.length * count, arriving = parcels.subarray(length, 2 * length);
    moving.forEach((place, i) => copyElements(parcels, block(places, place), i * count));
    yield* peers.swap(parcels.subarray(0, length), peers.after(bit), arriving, peers.after(-bit));
    moving.forEach((place, i) => copyElements(places, block(arriving, i), place * count));
  }
  for (let place = 0; place < size; place++) {
    copyElements(output, block(places, place), peers.after(-place) * count);
  }
}
