// The parts of a board's lanes and slots, as byte offsets.

// A lane begins with what only its own rank uses. Rounds go up by 2, and wrap.
/** The latest round that the rank has posted, and the latest in which it has checked every rank. */
export const ROUND = 0;
export const CHECKED = 4;
/** Up to this round, its payloads' blocks have been freed. */
export const RELEASED = 8;
/** Rank 0's lane, and the number of ranks. */
export const FIRST_LANE = 12;
export const SIZE = 16;
/** The payload that has been claimed for the next round. */
export const CLAIM = 20;
export const CLAIM_BYTES = 24;
/** Counts its steps, so that a wait can tell that it has moved. */
export const MOVES = 28;
/** What it last waited for in vain: a mark, from the ranks of a range. */
export const AWAITED_MARK = 32;
export const AWAITED_BEGIN = 36;
export const AWAITED_END = 40;
// Then comes a line for the others.
/** 1 if its rank wants to be woken once the marks that it awaits have been made. */
export const WATCHING = 128;
/** The rank's thread. */
export const THREAD = 132;
/** In rank 0's lane: how many lanes are WATCHING. It changes whenever rank 0's own word does. */
export const WATCHERS = 192;

// A slot.
/** The round, or one more once the rank has finished with the others' buffers. It is written last. */
export const MARK = 0;
export const PAYLOAD = 4;
export const PAYLOAD_BYTES = 8;
/** How many elements of input the payload holds, or one of the two values below. */
export const COUNT = 12;
/** The call's signature, 16 bytes in all. The length is a double. */
export const WORD = 16;
export const DETAIL = 20;
export const LENGTH = 24;
/** A payload that does not fit here is in a block. */
export const INLINE = 32;
export const INLINE_BYTES = 96;

/** The input stays in its buffer, and the payload has its address and length. */
export const BY_ADDRESS = -1;
/** The same with no address: each rank is sent its block. */
export const BY_MESSAGE = -2;

export const POSTED = 0;
export const FINISHED = 1;
