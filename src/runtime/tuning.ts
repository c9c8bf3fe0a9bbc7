/** Where one algorithm gives way to the next. docs/performance.md gives the measurements. */
export const DEFAULT_TUNING = {
  /** Messages up to this size are copied through shared memory and never wait. At least 4096. */
  eager_bytes: 8192,
  /** From this size on, the sender copies part of a message while the receiver copies the rest. */
  help_bytes: 32768,
  /** One piece of a message that is streamed through shared memory. */
  stream_bytes: 16384,
  /** Without FFI, data in a SharedArrayBuffer is copied once, from this size on. */
  shared_buffer_bytes: 262144,
  /** What one rank posts on a board in one round. From 256 to 32768. */
  board_bytes: 32768,
  /** From this size on, collectives read and write other ranks' buffers by address. */
  direct_bytes: 16384,
  /** Up to this total, the basic collectives take log2(ranks) steps. At most 32768. */
  gathered_bytes: 32768,
  /** The most that one rank folds in one round of a reduction over messages. */
  segment_bytes: 262144,
  /** One piece of device memory that is staged through pinned memory. */
  staging_bytes: 1048576,
  /** The most that a rank takes in from all others in one round of exchange, sort or groupBy. */
  records_bytes: 25165824,
  /** The most elements that libmpi is given in one count. Tests lower it. */
  largest_count: 2 ** 31 - 1,
};

export type Tuning = typeof DEFAULT_TUNING;

const LIMITS: Partial<Record<keyof Tuning, [number, number]>> = {
  eager_bytes: [4096, 65536],
  stream_bytes: [64, 65536],
  board_bytes: [256, 32768],
  gathered_bytes: [0, 32768],
  records_bytes: [64, 2 ** 30],
  largest_count: [8, 2 ** 31 - 1],
};

/** Reads `$MPI4DENO_TUNING`, such as "direct_bytes:64,board_bytes:256". */
export function parseTuning(text = ""): Tuning {
  const tuning = { ...DEFAULT_TUNING };
  for (const setting of text.split(",").filter((setting) => setting.trim() !== "")) {
    const [name = "", digits = ""] = setting.split(":").map((part) => part.trim());
    const problem = `Cannot use "${setting}" in $MPI4DENO_TUNING`;
    if (!Object.hasOwn(tuning, name)) {
      throw new TypeError(`${problem}: the keys are ${Object.keys(tuning).join(", ")}`);
    }
    const key = name as keyof Tuning, value = /^\d+$/.test(digits) ? Number(digits) : NaN;
    const [min, max] = LIMITS[key] ?? [0, 2 ** 30];
    if (!(value >= min && value <= max)) {
      throw new RangeError(`${problem}: give an integer from ${min} to ${max}`);
    }
    // Pieces must hold whole elements of every type.
    tuning[key] = key === "stream_bytes" || key === "board_bytes" ? value & ~63 : value;
  }
  return tuning;
}
