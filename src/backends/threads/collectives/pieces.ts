// Long calls without FFI whose ranks all pass one length, and read each other's whole input: a
// round for each piece. Costs are for p ranks, with n bytes from each.

import { type Call, resultRange, sourcesEnd } from "../../../calls/call.ts";
import { ALLREDUCE, ROOT } from "../../../calls/operations.ts";
import { fillIdentity } from "../../../core/reductions.ts";
import { SCRATCH } from "../../../runtime/folds.ts";
import { copyOut, copyPartIn } from "../../../runtime/heap_copy.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { rounds } from "../board.ts";
import { POSTED } from "../slots.ts";
import { payloadOf } from "./posted.ts";
import type { Polled, Seat } from "./seat.ts";

const { claim, collect, fold, post } = rounds;
const PIECE_BYTES = setup.tuning.board_bytes;

/** From this many bytes read per rank, a second round costs less than every rank folding all. */
export const SLICED_BYTES: number = 2 * PIECE_BYTES;

/** Each rank that supplies writes n, and each that receives reads n from each of its sources. */
export function* inPieces(seat: Seat, call: Call): Polled {
  const { rank, size, lane } = seat, { operation, type, inputLength: length, root, output } = call;
  const fromRoot = operation.sources === ROOT, supplies = !fromRoot || root === rank;
  const begin = fromRoot ? root : 0, end = sourcesEnd(call, rank, size);
  const reads = output !== undefined && !(fromRoot && supplies) && end > 0;
  const [low, high] = resultRange(call, rank), step = PIECE_BYTES / type.bytes;
  for (let start = 0, payload, first; start < length; start += step) {
    const count = Math.min(step, length - start), bytes = count * type.bytes;
    while ((payload = claim(lane, supplies ? bytes : 0, seat.glances)) === 0) yield;
    if (supplies) copyPartIn(payload, call.input!, type, start, count);
    post(lane, count, call.word, call.detail, call.length);
    if (!reads) continue;
    while ((first = collect(lane, begin, end, POSTED, seat.glances)) === 0) yield;
    if (!operation.folds) {
      for (let peer = begin; peer < end; peer++) {
        copyOut(output, type, (peer - begin) * length + start, payloadOf(first, peer), count);
      }
    } else if (operation === ALLREDUCE && size > 2 && size * bytes > SLICED_BYTES) {
      yield* shareSlices(seat, call, first, start, count);
    } else {
      const from = Math.max(start, low), wanted = Math.min(start + count, high) - from;
      if (wanted <= 0) continue;
      const offset = (from - start) * type.bytes;
      const total = fold(first, end, offset, wanted * type.bytes, SCRATCH, call.word);
      copyOut(output, type, from - low, total, wanted);
    }
  }
  if (end === 0) fillIdentity(output!, call.reduction!, type);
}

/** The second round of an allreduce: each rank folds one slice and posts it. It reads 2n in all. */
function* shareSlices(seat: Seat, call: Call, first: number, start: number, count: number): Polled {
  const { rank, size, lane } = seat, { type } = call, slice = Math.ceil(count / size);
  const lengthAt = (owner: number) => Math.max(0, Math.min(slice, count - owner * slice));
  const bytes = lengthAt(rank) * type.bytes;
  let payload;
  while ((payload = claim(lane, bytes, seat.glances)) === 0) yield;
  fold(first, size, rank * slice * type.bytes, bytes, payload, call.word);
  post(lane, lengthAt(rank), call.word, call.detail, call.length);
  while ((first = collect(lane, 0, size, POSTED, seat.glances)) === 0) yield;
  for (let owner = 0; owner < size && lengthAt(owner) > 0; owner++) {
    copyOut(call.output!, type, start + owner * slice, payloadOf(first, owner), lengthAt(owner));
  }
}
