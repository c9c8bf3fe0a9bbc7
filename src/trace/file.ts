// Writes the ranks' logs as one file in Chrome's trace event format, which Perfetto opens.
import { extname, resolve } from "node:path";
import { MpiError } from "../core/errors.ts";
import { type RecordedCall, TraceLog } from "./log.ts";

/** About 150 bytes each in the file. */
const CALLS_PER_FILE = 100_000;
const DAY_MS = 86_400_000;
const PROCESS_ID = 1;
/** Of a file that was written here, or joined from several such. */
const TRACE_START = /^\s*\{\s*("displayTimeUnit"\s*:\s*"\w+"\s*,\s*)?"traceEvents"\s*:/;

/** Microseconds, to the nanosecond. */
function microseconds(ms: number): number {
  return Math.round(ms * 1e6) / 1e3;
}

function eventsOf(log: TraceLog, since: number): object[] {
  const { calls, dropped } = log.read(since);
  const now = performance.timeOrigin - since + performance.now();
  // Perfetto takes thread 0 for the kernel's idle task.
  const track = { pid: PROCESS_ID, tid: log.rank + 1 };
  const slice = ({ name, start, end, ...details }: RecordedCall) => ({
    name,
    ph: "X",
    ...track,
    ts: microseconds(start),
    dur: microseconds(Math.max(0, (end ?? now) - start)),
    args: end === undefined ? { ...details, unfinished: true } : details,
  });
  const events: object[] = [
    { name: "thread_name", ph: "M", ...track, args: { name: `rank ${log.rank}` } },
    { name: "thread_sort_index", ph: "M", ...track, args: { sort_index: log.rank } },
  ];
  if (dropped > 0) {
    const ts = microseconds(calls[0]?.start ?? now);
    events.push({
      name: "earlier calls dropped",
      ph: "i",
      s: "t",
      ...track,
      ts,
      args: { dropped },
    });
  }
  return events.concat(calls.map(slice));
}

/** Whether a file is there that writing a trace would destroy. */
function holdsOtherData(path: string): boolean {
  // Unlike a stat, this needs no permission to read. A device or a pipe has no size.
  using appending = Deno.openSync(path, { append: true, create: true });
  const { isFile, size } = appending.statSync();
  if (!isFile || size === 0) return false;
  if (Deno.permissions.querySync({ name: "read", path }).state !== "granted") return true;
  using file = Deno.openSync(path);
  const start = new Uint8Array(256);
  return !TRACE_START.test(new TextDecoder().decode(start.subarray(0, file.readSync(start) ?? 0)));
}

/** Fails now, before any work is done, if the file cannot be written. */
function create(path: string): void {
  if (Deno.permissions.querySync({ name: "write", path }).state !== "granted") {
    throw new MpiError("UNSUPPORTED", `Cannot write the trace to ${path}: pass --allow-write`);
  }
  try {
    if (!holdsOtherData(path)) return Deno.writeTextFileSync(path, "");
  } catch (cause) {
    const problem = `Cannot write the trace to ${path}: ${(cause as Error).message}`;
    throw new MpiError("IO", `${problem}; name a file in a directory that exists`, { cause });
  }
  throw new MpiError(
    "IO",
    `Cannot write the trace to ${path}: that file is neither empty nor readable as a trace; name another, or remove it`,
  );
}

/** The launcher's side of a trace. */
export class TraceFile {
  /** One for each thread, to give to `traceCalls`. */
  readonly buffers: readonly SharedArrayBuffer[];
  readonly #path: string;
  /** For a pool that is never closed, or a program that exits during its job. */
  readonly #onUnload = () => this.write();

  /**
   * Processes of one job cannot share a file without messages of their own, so one that gives its
   * `rank` writes `trace.3.json` in place of `trace.json`.
   */
  constructor(path: string, threads: number, rank?: number) {
    const extension = extname(path);
    const stem = path.slice(0, path.length - extension.length);
    this.#path = resolve(rank === undefined ? path : `${stem}.${rank}${extension}`);
    create(this.#path);
    const capacity = Math.ceil(CALLS_PER_FILE / threads);
    this.buffers = Array.from({ length: threads }, () => TraceLog.allocate(capacity));
    addEventListener("unload", this.#onUnload);
  }

  /** Writes the calls so far. A failure is only a warning, lest it hide the job's own outcome. */
  write(): void {
    // Counting from midnight lets the files of several processes be joined.
    const since = performance.timeOrigin - performance.timeOrigin % DAY_MS;
    const logs = this.buffers.map((buffer) => new TraceLog(buffer));
    const events = [
      { name: "process_name", ph: "M", pid: PROCESS_ID, args: { name: "mpi4deno" } },
      ...logs.filter(({ rank }) => rank >= 0).flatMap((log) => eventsOf(log, since)),
    ];
    const lines = events.map((event) => JSON.stringify(event)).join(",\n");
    try {
      Deno.writeTextFileSync(this.#path, `{"displayTimeUnit":"ns","traceEvents":[\n${lines}\n]}\n`);
    } catch (error) {
      console.warn(`mpi4deno: warning: the trace was not written: ${(error as Error).message}`);
    }
  }

  /** Writes the file for the last time. */
  close(): void {
    removeEventListener("unload", this.#onUnload);
    this.write();
  }
}
