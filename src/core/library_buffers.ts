// The SharedArrayBuffers that the library made, whose bytes it will use again. Unlike a user's own,
// they must never reach the user's other threads.

const buffers = new WeakSet<SharedArrayBuffer>();

/** Returns the buffer. */
export function markAsLibraryBuffer(buffer: SharedArrayBuffer): SharedArrayBuffer {
  buffers.add(buffer);
  return buffer;
}

export function isLibraryBuffer(buffer: SharedArrayBuffer): boolean {
  return buffers.has(buffer);
}
