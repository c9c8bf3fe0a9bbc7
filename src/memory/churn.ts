// Without FFI a shared block that was viewed waits for the collector once it is freed, which costs
// more than its single-copy transfers save. So sizes that are often viewed and freed get private
// buffers, which a transfer takes from their views at once. Sizes are classed by powers of two.

const RETIREMENTS_BEFORE_PRIVATE = 32;

const retirements: number[] = [];
let spares: ArrayBuffer[][] = [];
let spareBytes = 0;

const classOf = (bytes: number) => Math.ceil(Math.log2(Math.max(bytes, 256)));

export function countRetirement(bytes: number): void {
  retirements[classOf(bytes)] = (retirements[classOf(bytes)] ?? 0) + 1;
}

/** A private buffer of at least this size, if the size has earned one and there is room. */
export function takePrivateBuffer(bytes: number): ArrayBuffer | undefined {
  if (retirements.length === 0) return undefined;
  const sizeClass = classOf(bytes);
  if ((retirements[sizeClass] ?? 0) < RETIREMENTS_BEFORE_PRIVATE) return undefined;
  const spare = spares[sizeClass]?.pop();
  spareBytes -= spare?.byteLength ?? 0;
  try {
    return spare ?? new ArrayBuffer(2 ** sizeClass);
  } catch {
    return undefined;
  }
}

/** Empties a private buffer's views, and keeps its bytes if the spares stay within `limitBytes`. */
export function returnPrivateBuffer(buffer: ArrayBuffer, limitBytes: number): void {
  const bytes = buffer.byteLength;
  if (spareBytes + bytes > limitBytes) return;
  try {
    (spares[classOf(bytes)] ??= []).push(buffer.transfer());
    spareBytes += bytes;
  } catch {
    // It has been transferred, or made to refuse that, so its views keep it.
  }
}

export function dropPrivateBuffers(): void {
  spares = [];
  spareBytes = 0;
}
