// How many of a map's items go into one message.

/** Long enough to dwarf the cost of a message, and short enough to even out at the end. */
const CHUNK_MS = 3;
const LARGEST_CHUNK = 1024;
/** A few quick items prove little, so chunks grow by no more than this factor at a time. */
const GROWTH = 4;
/** Each rank should get at least this many chunks of what is left, in case later items are slow. */
const CHUNKS_PER_RANK = 8;

/** The size of the next chunk, after one of `measured` items took `itemMs` for each. */
export function chunkFor(itemMs: number, measured: number, left: number, ranks: number): number {
  const fair = left / (CHUNKS_PER_RANK * ranks);
  return Math.max(1, Math.min(CHUNK_MS / itemMs, GROWTH * measured, fair, LARGEST_CHUNK) | 0);
}
