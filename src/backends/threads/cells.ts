// A cell is one cache line of a queue: an envelope, with the payload too if that is tiny.

export const CELL_BYTES = 64;

// Byte offsets. HEAD is written last, and publishes the rest.
export const HEAD = 0;
export const CONTEXT = 4;
export const TAG = 8;
/** A heap block: an EAGER cell's payload, or the state of a large message. */
export const BLOCK = 12;
/** For a collective, its signature. The length is a double. */
export const CALL_LENGTH = 16;
export const CALL_WORD = 24;
export const CALL_DETAIL = 28;
export const INLINE = 32;
export const INLINE_BYTES = 32;
/** For a large message, in place of a payload. The first two are doubles. */
export const BYTE_LENGTH = 32;
export const ADDRESS = 40;
export const BUFFER_ID = 48;

// Kinds. None is a multiple of 64, as the link to a queue's next segment is.
/** The whole message has been copied to the heap. */
export const EAGER = 1;
/** The message waits at ADDRESS, in host or in device memory. */
export const AT_ADDRESS = 2;
export const ON_DEVICE = 3;
/** The message waits in a SharedArrayBuffer, ADDRESS bytes in. */
export const IN_SHARED_BUFFER = 4;
/** The sender will pass the message through a ring in the heap. */
export const STREAMED = 5;
// The rest are a receiver's replies about the large message in BLOCK.
/** "Copy what you can to ADDRESS." */
export const HELP = 8;
export const WANT_BUFFER = 9;
export const WANT_STREAM = 10;
export const FINISHED = 11;

export const packHead = (kind: number, typeCode: number, eagerBytes: number): number =>
  kind | typeCode << 4 | eagerBytes << 8;
export const kindOf = (head: number): number => head & 15;
export const typeCodeOf = (head: number): number => head >> 4 & 15;
export const eagerBytesOf = (head: number): number => head >> 8;
export const isReply = (head: number): boolean => kindOf(head) >= HELP;

// The block of a large message. Each side writes its own cache line of a stream's counters.
export const TRANSFER_BYTES = 128;
/** By address: how many pieces have been claimed, and how many of them the sender has copied. */
export const CLAIMED = 0;
export const HELPED = 4;
/** Streamed: how many pieces have been written, where the ring is, and how many have been read. */
export const PRODUCED = 0;
export const RING = 4;
export const CONSUMED = 64;
export const RING_PIECES = 8;
