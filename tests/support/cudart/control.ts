// The stand-in's counters and failure injection, for use in a process that has it as libcudart.
import { cString, readCString } from "../../../ffi/cudart.ts";

const SYMBOLS = {
  standInCount: { parameters: ["buffer", "i32"], result: "f64" },
  standInFail: { parameters: ["buffer", "i32", "i32"], result: "void" },
  standInFailedCall: { parameters: [], result: "pointer" },
} as const;

/** Whether this process uses the stand-in, as opposed to a real CUDA or none. */
export const ON_STAND_IN = Deno.env.has("STAND_IN_KERNELS");

let library: Deno.DynamicLibrary<typeof SYMBOLS> | undefined;

function symbols() {
  return (library ??= Deno.dlopen(Deno.env.get("MPI4DENO_LIBCUDART")!, SYMBOLS)).symbols;
}

/** The name of a CUDA function, or one of the stand-in's other counters. */
export type Counter =
  | `cu${string}`
  | "calls"
  | "launches"
  | "opt-ins"
  | "carveouts"
  | "carveout percent"
  | "bytes to host"
  | "bytes to device"
  | "bytes between devices"
  | "pageable bytes"
  | `live ${"allocations" | "streams" | "events" | "modules"}`;

/** A counter's value for the calling thread, which is to say for this rank. */
export function threadCount(counter: Counter): number {
  return symbols().standInCount(cString(counter), 1);
}

/** A counter's value for the whole process. */
export function processCount(counter: Counter): number {
  return symbols().standInCount(cString(counter), 0);
}

/** Runs `action`, and returns what it added to each of this thread's counters. */
export function counted(counters: Counter[], action: () => unknown): number[] {
  const before = counters.map(threadCount);
  action();
  return counters.map((counter, i) => threadCount(counter) - before[i]!);
}

/** How many allocations, streams, events and modules the process holds. */
export function liveResources(): number[] {
  return (["allocations", "streams", "events", "modules"] as const)
    .map((kind) => processCount(`live ${kind}`));
}

export const UNKNOWN_ERROR = 999;
export const STICKY_ERROR = 700;

/** Makes this thread's next call of `name`, or of any for "*", fail after `skipped` successes. */
export function failCall(name: string, error = UNKNOWN_ERROR, skipped = 0): void {
  symbols().standInFail(cString(name), skipped, error);
}

/** The function that `failCall` has made fail on this thread, or "" if it has yet to. */
export function failedCall(): string {
  return readCString(symbols().standInFailedCall());
}
