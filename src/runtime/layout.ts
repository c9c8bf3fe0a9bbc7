// Byte offsets in a job's shared heap. Words that different threads write lie 128 bytes apart, which
// is a cache line on Apple's processors and a pair that x86 fetches together. Pages cost nothing until
// they are touched. The WebAssembly sources use these names too.

export const MAX_RANKS = 512;
export const PAGE_BYTES = 65536;
/** Just under 2 GiB, so that every offset is a 31-bit integer. */
export const MAX_PAGES = 32767;

// The job as a whole.
/** 0 while all is well, FAILING while the cause is being written, then FAILED. */
export const STATE = 0;
export const FAILING = 1;
export const FAILED = 2;
/** How many bytes of the block area have been handed out. */
export const BLOCKS_USED = 128;
/** Past this many, freed blocks are reused at other sizes before more are handed out. */
export const BLOCKS_ALLOWED = 132;
/** How many rank functions have returned, over all calls. */
export const RETURNED = 256;
/** How many ranks have concluded the present call, and 2^16 for each of them that has no result. */
export const CONCLUDED = 384;
/** Twice the number of ranks that have an I/O thread, and 1 more while one asks for its own. */
export const IO_THREADS = 388;
/** Two doubles: when ranks may yield again on a busy machine, and for how many ms they have not. */
export const YIELDS_FROM = 512;
export const ABSTINENCE = 520;
/**
 * The word that a thread reads on entering the library, which is 0 while it may go on. A thread that
 * replaces another has a seat of its own, so that the other stays shut out when the heap is wiped.
 */
export const seatWord = (seat: number): number => 640 + 4 * seat;
export const SEATS_PER_RANK = 4;
export const STOPPED = 1;
export const DISMISSED = 2;
export const FAILURE_TEXT = seatWord(SEATS_PER_RANK * MAX_RANKS);
export const FAILURE_TEXT_BYTES = 65536 - FAILURE_TEXT;

// One record per thread. The stride is odd in cache lines, so that records share no cache set.
export const THREADS = 65536;
export const THREAD_BYTES = 3328 + 128;
export const threadRecord = (thread: number): number => THREADS + thread * THREAD_BYTES;
/** Non-zero while the thread wants waking. Whoever gives it work swaps in 0 and notifies. */
export const BELL = 0;
export const ASLEEP = 1;
export const AWAITING = 2;
/** Asleep for long, with WAIT_TEXT written. */
export const STUCK = 4;
/** 1 while the thread reads or writes another's memory by address. */
export const COPYING = 128;
/** Counts the times that the thread became STUCK. */
export const EPOCH = 256;
/** 1 + the core on which the thread last had a long wait. */
export const CORE = 260;
/** What RETURNED reads at the end of the last call that the thread has returned from. */
export const HAS_RETURNED = 264;
/** Two lists of the thread's free blocks per size class: those just given back, and those at hand. */
export const RETURNED_BLOCKS = 384;
export const FREE_BLOCKS = 512;
/** Whether the thread has been asked for the source line of its call, and its answer. */
export const SITE_STATE = 320;
export const SITE_TEXT = 640;
export const SITE_TEXT_BYTES = 640;
export const WAIT_TEXT = SITE_TEXT + SITE_TEXT_BYTES;
export const WAIT_TEXT_BYTES = THREAD_BYTES - WAIT_TEXT;

// One word per ordered pair of threads: the link to the first segment of their queue.
const QUEUE_HEADS = threadRecord(MAX_RANKS);
export const queueHead = (from: number, to: number): number =>
  QUEUE_HEADS + 4 * (to * MAX_RANKS + from);

// Each thread's free chunks of device memory, in eight bytes each. They outlast a wipe.
export const PARKING_PLACES = 512;
export const parkingOf = (thread: number): number =>
  queueHead(0, MAX_RANKS) + 8 * PARKING_PLACES * thread;

// Each device's reduction kernels: a lock, a count of users and a handle. They too outlast a wipe.
const MAX_DEVICES = 256;
export const sharedModuleOf = (device: number): number => parkingOf(MAX_RANKS) + 16 * device;

// One workspace per thread, which no other touches.
const WORKSPACES = sharedModuleOf(MAX_DEVICES);
/** Where a short copy out of the heap stops on its way. */
export const LANDING = 0;
export const LANDING_BYTES = 256;
/** Stored to and loaded only for the order that this gives other accesses. */
export const FENCE_WORD = LANDING + LANDING_BYTES + 32;
/** The ends of the thread's queues. */
export const QUEUE_ENDS = LANDING + LANDING_BYTES + 64;
/** For folding: two halves, each 32 KiB and some slack. */
export const SCRATCH = QUEUE_ENDS + 64 + 32 * MAX_RANKS;
export const SCRATCH_HALF = 32768 + 8192;
export const workspace = (thread: number): number =>
  WORKSPACES + thread * (SCRATCH + 2 * SCRATCH_HALF);

// A board has one lane per rank, and each lane a ring of slots.
export const BOARD_SLOTS = 32;
export const SLOT_BYTES = 128;
export const LANE_SLOTS = 256;
export const LANE_BYTES = LANE_SLOTS + BOARD_SLOTS * SLOT_BYTES;
/** Room for the lanes to start on a pair of cache lines, which processors fetch together. */
export const boardBytes = (ranks: number): number => 128 + ranks * LANE_BYTES;
export const worldBoard = (threads: number): number => workspace(threads);

/** The rest is cut into blocks on demand. */
export const firstBlock = (threads: number): number => worldBoard(threads) + boardBytes(threads);
