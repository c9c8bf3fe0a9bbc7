// Calls whose input is too long to post in one round. With FFI it stays where it is, and is read by
// address. Without, it is posted in pieces if every rank wants all of it, and is otherwise sent as
// messages. In the v-collectives each rank decides for its own input, which only it knows.

import { type Call, callOn, cutOf, sourcesEnd } from "../../../calls/call.ts";
import { BY_COUNTS, ROOT, WHOLE } from "../../../calls/operations.ts";
import { Scratch } from "../../../calls/scratch.ts";
import { onHost } from "../../../core/buffers.ts";
import { copyElements } from "../../../core/element_types.ts";
import { heap } from "../../../runtime/heap.ts";
import { copyOut } from "../../../runtime/heap_copy.ts";
import { beginCopy, endCopy } from "../../../runtime/job.ts";
import { LANE_BYTES } from "../../../runtime/layout.ts";
import { setup } from "../../../runtime/rank_state.ts";
import type { Task } from "../../../runtime/task.ts";
import { rounds } from "../board.ts";
import { advertise, copyMapped, mapAdvertised, mapOwn, retract, unmapAll } from "../mapping.ts";
import { BY_ADDRESS, BY_MESSAGE, COUNT, FINISHED, POSTED } from "../slots.ts";
import { hasShares, inShares } from "./direct.ts";
import { inPieces } from "./pieces.ts";
import { blocks, payloadOf, survey, writeTable } from "./posted.ts";
import type { Polled, Seat } from "./seat.ts";

export { SLICED_BYTES } from "./pieces.ts";

const { words, doubles } = heap;
const { claim, collect, mark, post } = rounds;
const { board_bytes } = setup.tuning;

/** Less is posted: at 4 KiB, going by address is 30% faster on unchanged data, but 20 to 60% slower on new data. */
const DIRECT_BYTES = setup.ffi ? setup.tuning.direct_bytes : Infinity;
export const LONG_BYTES: number = Math.max(1, Math.min(DIRECT_BYTES, board_bytes + 1));

/** A buffer of this size is only ever reached by address, since some block of it must be long. */
export function scatteredBytesFor(size: number): number {
  return DIRECT_BYTES <= LONG_BYTES ? size * LONG_BYTES : Infinity;
}

export function* algorithmFor(seat: Seat, call: Call, table: number): Polled {
  const { operation } = call, bytes = call.inputLength * call.type.bytes;
  // A short reduction is here only because its ranks are many.
  const byAddress = bytes >= DIRECT_BYTES || (setup.ffi && bytes < LONG_BYTES);
  const scratch = new Scratch();
  try {
    scratch.protectInput(call, seat.rank);
    if (call.reduction?.combine) yield* byBasic(seat, call);
    else if (byAddress && hasShares(call)) yield* inShares(seat, call);
    else if (operation.folds || (!byAddress && operation.cut === WHOLE && !operation.varies)) {
      yield* inPieces(seat, call);
    } else yield* offerInput(seat, call, table, byAddress);
  } finally {
    scratch[Symbol.dispose]();
  }
}

function* ending(tasks: readonly Task[]): Polled {
  for (const task of tasks) {
    while (!task.done) yield;
    task.result();
  }
}

/** Messages carry no signature, so the ranks first see that they agree. */
function* byBasic(seat: Seat, call: Call): Polled {
  while (claim(seat.lane, 0, seat.glances) === 0) yield;
  post(seat.lane, 0, call.word, call.detail, call.length);
  while (collect(seat.lane, 0, seat.size, POSTED, seat.glances) === 0) yield;
  const inner = callOn(call, call.input, call.output);
  seat.basic.start(inner);
  try {
    yield* ending([inner]);
  } finally {
    inner.reject(call.value);
  }
}

/** Lets each rank take its block of this one's input, and takes this one's of theirs. */
function* offerInput(seat: Seat, call: Call, table: number, byAddress: boolean): Polled {
  const { rank, size, lane } = seat, { operation, root } = call;
  let payload, first;
  while ((payload = claim(lane, table + 16, seat.glances)) === 0) yield;
  if (operation.cut === BY_COUNTS) writeTable(payload, call.sendCounts!);
  const address = doubles[payload + table >> 3] = byAddress ? advertise(call.input!) : 0;
  doubles[(payload + table >> 3) + 1] = call.inputLength;
  post(lane, byAddress ? BY_ADDRESS : BY_MESSAGE, call.word, call.detail, call.length);

  const firstReader = operation.toRoot ? root : 0, endReader = operation.toRoot ? root + 1 : size;
  const sends = byAddress ? undefined : sendBlocks(seat, call, firstReader, endReader);
  if (rank >= firstReader && rank < endReader) {
    const begin = operation.sources === ROOT ? root : 0, end = sourcesEnd(call, rank, size);
    while ((first = collect(lane, begin, end, POSTED, seat.glances)) === 0) yield;
    survey(seat, call, first, begin, end, table);
    yield* takeBlocks(seat, call, first, begin, end, table);
  }
  if (sends) yield* ending(sends);
  else while (collect(lane, firstReader, endReader, FINISHED, seat.glances) === 0) yield;
  retract(address);
}

function sendBlocks({ rank, size, channel }: Seat, call: Call, begin: number, end: number): Task[] {
  const counts = call.operation.cut === WHOLE ? undefined : cutOf(call, size), sends = [];
  for (let peer = begin, start = 0; peer < end; peer++) {
    const block = counts ? call.input!.subarray(start, start += counts[peer]!) : call.input!;
    if (peer !== rank && block.length > 0) sends.push(channel.sendPart(call, block, peer, 0));
  }
  return sends;
}

/** Takes the blocks that `survey` has just found, wherever each is. */
export function* takeBlocks(
  { rank, lane, channel }: Seat,
  call: Call,
  first: number,
  begin: number,
  end: number,
  table: number,
): Polled {
  const { type } = call, output = call.output!, receives = [];
  const to = setup.ffi ? mapOwn(output) : 0, own = rank >= begin && rank < end ? rank : begin;
  let filled = 0;
  for (let peer = begin; peer < own; peer++) filled += blocks.lengths[peer]!;
  // Each rank starts with its own block, so that they do not all read from one at once.
  for (let turn = begin, peer = own; turn < end; turn++, peer++) {
    if (peer === end) [peer, filled] = [begin, 0];
    const start = blocks.starts[peer]!, length = blocks.lengths[peer]!;
    const how = words[first + peer * LANE_BYTES + COUNT >> 2], at = payloadOf(first, peer) + table;
    if (how === BY_ADDRESS) {
      const from = mapAdvertised(doubles[at >> 3]!) + start * type.bytes,
        target = to + filled * type.bytes;
      beginCopy();
      if (target !== from) copyMapped(target, from, length * type.bytes);
      endCopy();
    } else if (!onHost(output)) {
      copyMapped(
        to + filled * type.bytes,
        heap.address + at + start * type.bytes,
        length * type.bytes,
      );
    } else if (how !== BY_MESSAGE) copyOut(output, type, filled, at + start * type.bytes, length);
    else if (peer === rank) {
      copyElements(output, call.input!.subarray(start, start + length), filled);
    } else if (length > 0) {
      receives.push(channel.recvPart(call, output.subarray(filled, filled + length), peer, 0));
    }
    filled += length;
  }
  unmapAll();
  mark(lane, FINISHED);
  if (receives.length > 0) yield* ending(receives);
}
