// Byte offsets in a job's shared heap. Words that different threads write lie on different
// 64-byte cache lines. Pages cost nothing until they are touched.

export const MAX_RANKS = 512;

// The job as a whole.
/** 0 while all is well, FAILING while the cause is being written, then FAILED. */
export const STATE = 0;
export const FAILING = 1;
export const FAILED = 2;
/** How many bytes of the block area have been handed out. */
export const BLOCKS_USED = 64;
/** How many rank functions have returned, over all calls. */
export const RETURNED = 128;
/** How many ranks have concluded the present call, and 2^16 for each of them that has no result. */
export const CONCLUDED = 192;
/** Twice the number of ranks that have an I/O thread, and 1 more while one asks for its own. */
export const IO_THREADS = 196;
export const FAILURE_TEXT = 256;
export const FAILURE_TEXT_BYTES = 65536 - FAILURE_TEXT;

// One record per thread. The stride is odd in cache lines, so that records share no cache set.
const THREADS = 65536;
const THREAD_BYTES = 2048 + 64;
export const threadRecord = (thread: number): number => THREADS + thread * THREAD_BYTES;
/** Non-zero while the thread wants waking. Whoever gives it work swaps in 0 and notifies. */
export const BELL = 0;
export const ASLEEP = 1;
export const AWAITING = 2;
/** Asleep for long, with WAIT_TEXT written. */
export const STUCK = 4;
/** Above this shift: 1 + the thread whose post on a board it sleeps for. */
export const WATCHED_SHIFT = 8;
/** 1 while the thread reads or writes another's memory by address. */
export const COPYING = 64;
/** Counts the times that the thread became STUCK. */
export const EPOCH = 128;
/** 1 + the core on which the thread last had a long wait. */
export const CORE = 132;
/** How many threads have been waiting a while for this one's post on a board, and may be asleep. */
export const WATCHERS = 192;
/** One stack per size class, of this thread's blocks that others have finished with. */
export const RETURNED_BLOCKS = 256;
/** Under a timeout: pairs of 1 + a context, and how many collectives the thread has begun there. */
export const BEGUN = 384;
export const BEGUN_PAIRS = 16;
export const WAIT_TEXT = 512;
export const WAIT_TEXT_BYTES = THREAD_BYTES - WAIT_TEXT;

// One word per ordered pair of threads: the link to the first segment of their queue.
const QUEUE_HEADS = threadRecord(MAX_RANKS);
export const queueHead = (from: number, to: number): number =>
  QUEUE_HEADS + 4 * (to * MAX_RANKS + from);

// A board has one lane per rank, and each lane a ring of slots.
export const BOARD_SLOTS = 8;
export const SLOT_BYTES = 32768 + 128;
export const LANE_BYTES = BOARD_SLOTS * SLOT_BYTES;
export const boardBytes = (ranks: number): number => 128 + ranks * LANE_BYTES;
export const slotAt = (board: number, rank: number, round: number): number =>
  board + 128 + rank * LANE_BYTES + (round & BOARD_SLOTS - 1) * SLOT_BYTES;
export const WORLD_BOARD = queueHead(0, MAX_RANKS);
export const MAX_BOARD_RANKS = 16;

/** A thread's working space for folding is a block of two halves, each 32 KiB and some slack. */
export const SCRATCH_HALF = 32768 + 8192;

/** The rest is cut into blocks on demand. */
export const BLOCKS = WORLD_BOARD + boardBytes(MAX_BOARD_RANKS);

/** Empties a board whose memory has been used before. */
export function clearBoard(words: Int32Array, board: number, ranks: number): void {
  words[board >> 2] = 0;
  for (let rank = 0; rank < ranks; rank++) {
    for (let round = 0; round < BOARD_SLOTS; round++) words[slotAt(board, rank, round) >> 2] = 0;
  }
}
