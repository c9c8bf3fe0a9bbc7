// A cell is one x86 cache line of a queue: an envelope, with the payload too if that is tiny. Two
// share a longer line, but they have the same writer.

export const CELL_BYTES = 64;

// Byte offsets. HEAD is written last, and publishes the rest.
export const HEAD = 0;
export const CONTEXT = 4;
export const TAG = 8;
/** The thread that sent it. */
export const FROM = 12;
export const INLINE = 16;
export const INLINE_BYTES = 48;
/** In place of an inline payload, a heap block: a longer payload, or the state of a large message. */
export const BLOCK = 16;
/** For a large message. These three are doubles. */
export const BYTE_LENGTH = 24;
export const ADDRESS = 32;
export const BUFFER_ID = 40;

// A queue is a chain of segments. A segment's last cell holds the link to the next.
export const SEGMENT_BYTES = 2048;
export const LINK = SEGMENT_BYTES - CELL_BYTES;

// A thread's ends of its two queues with one peer.
export const ENDS_BYTES = 32;
/** The next cell to write, and the link that ends its segment. */
export const WRITE_AT = 0;
export const WRITE_END = 4;
export const READ_AT = 8;
export const READ_SEGMENT = 12;
/** How many operations wait for a cell from the peer. With none, cells stay in their queue. */
export const WANTED = 16;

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
// The rest are a receiver's replies about the large message in BLOCK. Each has the bit of HELP.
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

// The block of a large message. Each side writes its own cache line of a stream's counters.
export const TRANSFER_BYTES = 256;
/** By address: how many pieces have been claimed, and how many of them the sender has copied. */
export const CLAIMED = 0;
export const HELPED = 4;
/** Streamed: how many pieces have been written, where the ring is, and how many have been read. */
export const PRODUCED = 0;
export const RING = 4;
export const CONSUMED = 128;
export const RING_PIECES = 8;
