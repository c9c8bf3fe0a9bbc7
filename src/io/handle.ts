import { type Access, runsOf } from "../core/layout.ts";

/** Some systems refuse a read or write of 2 GiB. */
const MAX_CALL_BYTES = 2 ** 30;

/** Positional reads and writes on one open file. Failures are the system's own errors. */
export class Handle {
  readonly counters = { bytesRead: 0, bytesWritten: 0, systemCalls: 0 };
  /** Where the file's cursor is, to save a seek; NaN after a failure. */
  #cursor = 0;

  constructor(readonly path: string, readonly file: Deno.FsFile) {}

  /** Tells this file from any other that comes to have its path. */
  identity(): string {
    const { dev, ino } = this.file.statSync();
    return `${dev}:${ino}`;
  }

  /** Moves all of `bytes` at an offset, or as many as come before the end of the file. */
  transferAt(offset: number, bytes: Uint8Array, writing: boolean): number {
    const { file, counters } = this;
    const mustSeek = offset !== this.#cursor;
    this.#cursor = NaN;
    if (mustSeek) file.seekSync(offset, Deno.SeekMode.Start);
    let done = 0;
    while (done < bytes.length) {
      const rest = bytes.subarray(done, done + MAX_CALL_BYTES);
      counters.systemCalls++;
      const moved = writing ? file.writeSync(rest) : file.readSync(rest);
      if (!moved && writing) throw new Deno.errors.WriteZero("the system accepted no more bytes");
      if (!moved) break;
      if (writing) counters.bytesWritten += moved;
      else counters.bytesRead += moved;
      done += moved;
    }
    this.#cursor = offset + done;
    return done;
  }

  /** The same for an access, run by run. */
  transfer(access: Access, bytes: Uint8Array, writing: boolean): number {
    let done = 0;
    for (const runs of runsOf(access)) {
      for (let index = 0; index < runs.count; index++) {
        const run = bytes.subarray(done, done + runs.bytes);
        const moved = this.transferAt(runs.offset + index * runs.stride, run, writing);
        done += moved;
        if (moved < runs.bytes) return done;
      }
    }
    return done;
  }
}
