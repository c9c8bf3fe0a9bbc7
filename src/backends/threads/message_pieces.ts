// How a large message is cut, in the two protocols where both sides work on it at once.

import { heap } from "../../runtime/heap.ts";
import { beginCopy, copyAcross, endCopy, throwIfStopped } from "../../runtime/job.ts";
import { setup } from "../../runtime/rank_state.ts";
import { CLAIMED, HELPED, RING_PIECES } from "./cells.ts";

const { add } = heap;
export const STREAM_BYTES = setup.tuning.stream_bytes;

export const streamPieces = (bytes: number): number => Math.ceil(bytes / STREAM_BYTES);
export const ringBytes = (bytes: number): number =>
  Math.min(bytes || 1, RING_PIECES * STREAM_BYTES);
export const ringOffset = (piece: number): number => piece % RING_PIECES * STREAM_BYTES;

/** Two halves, or more pieces where a sender who comes late can still take a useful share. */
export const sharedPieces = (bytes: number): number => 2 * Math.ceil(bytes / 2 ** 21);

/**
 * Copies pieces of a message until all are claimed, and returns how many. The receiver works from
 * the front and the sender from the back, so that a repeated message finds each core's cache warm.
 */
export function copyShare(
  block: number,
  to: number,
  from: number,
  bytes: number,
  sender: boolean,
): number {
  const pieces = sharedPieces(bytes), pieceBytes = 64 * Math.ceil(bytes / pieces / 64);
  let copied = 0;
  beginCopy();
  for (let claim = 0; claim + 1 < pieces && (claim = add(block + CLAIMED, 1)) < pieces; copied++) {
    const offset = Math.min(bytes, (sender ? pieces - 1 - copied : copied) * pieceBytes);
    copyAcross(to + offset, from + offset, Math.min(pieceBytes, bytes - offset));
    throwIfStopped();
  }
  if (sender && copied > 0) add(block + HELPED, copied);
  endCopy();
  return copied;
}
