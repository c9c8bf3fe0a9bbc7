/** Replaces the calling thread's file reads or writes until the result is disposed. */
export function intercept(
  method: "readSync" | "writeSync" | "syncSync",
  replacement: (bytes: Uint8Array, real: (bytes: Uint8Array) => number, offset: number) => unknown,
): Disposable {
  const prototype = Deno.FsFile.prototype;
  const original = prototype[method];
  prototype[method] = function (bytes) {
    const offset = this.seekSync(0, Deno.SeekMode.Current);
    return replacement(bytes, (part) => original.call(this, part), offset);
  };
  return { [Symbol.dispose]: () => void (prototype[method] = original) };
}
