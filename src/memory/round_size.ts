import { ALIGNMENT } from "./chunk_source.ts";

/** The largest power of two that is at most `value`. Bitwise operators alone stop at 2^32. */
function powerOfTwoBelow(value: number): number {
  if (value >= 2 ** 32) return 2 ** 32 * powerOfTwoBelow(value / 2 ** 32);
  return 0x8000_0000 >>> Math.clz32(value);
}

/** The size of the block for a request: the next of `divisions` steps between two powers of two. */
export function roundSize(bytes: number, divisions: number): number {
  if (bytes <= ALIGNMENT) return ALIGNMENT;
  const step = divisions > 1 ? Math.max(ALIGNMENT, powerOfTwoBelow(bytes) / divisions) : ALIGNMENT;
  return Math.ceil(bytes / step) * step;
}
