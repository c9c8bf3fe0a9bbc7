// Checking a launch's arguments, and this process's ability to honour them.

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { hasLibc } from "../../ffi/libc.ts";
import { readEnv } from "../../ffi/loader.ts";
import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { provideKinds } from "../core/memory_kinds.ts";
import { cudaStatus } from "../device/status.ts";
import { parseAllocConf } from "../memory/config.ts";
import { MAX_RANKS } from "../runtime/layout.ts";
import { parseTuning } from "../runtime/tuning.ts";
import { defaultBackend, threadsFor } from "../backends/choose.ts";
import type { RankSetup } from "./protocol.ts";
import { RANK_ENTRY } from "./rank_main.ts";

/** How to start ranks. */
export interface LaunchOptions {
  /** From 1 to 512. Default: one per core. Under mpiexec the launcher decides. */
  ranks?: number;
  /** Default: `"mpi"` under an MPI launcher, else `"threads"`. */
  backend?: "threads" | "mpi";
  /** The request for `mpi_memory_alloc_kinds`, such as `"cuda:device"`. Default: the launcher's, else none. */
  memoryAllocKinds?: string;
  /** Such as `"roundup_power2_divisions:4,huge_pages:off"`. Default: `$MPI4DENO_ALLOC_CONF`. */
  allocConf?: string;
  /** Milliseconds that one operation may wait before it throws TIMEOUT. Default: no limit. */
  timeout?: number;
  /** Stops every rank. */
  signal?: AbortSignal;
  /** Puts `"[rank] "` before each line of console output. */
  tagOutput?: boolean;
  /** Writes a timeline of every call in Chrome's trace format to this path. */
  trace?: string;
}

/** What all of a job's threads are told. */
export type JobSetup = Omit<RankSetup, "memory" | "thread" | "trace">;

const OPTION_TYPES: Record<string, string> = {
  ranks: "number",
  backend: "string",
  memoryAllocKinds: "string",
  allocConf: "string",
  timeout: "number",
  signal: "object",
  tagOutput: "boolean",
  trace: "string",
};

function checkOptionTypes(options: LaunchOptions): void {
  for (const [key, value] of Object.entries(options)) {
    const type = OPTION_TYPES[key];
    if (!type) {
      const known = Object.keys(OPTION_TYPES).join(", ");
      throw new TypeError(`Cannot launch: there is no option ${key}; the options are ${known}`);
    }
    if (value !== undefined && typeof value !== type) {
      throw new TypeError(`Cannot launch: ${key} is ${describe(value)}; pass a ${type}`);
    }
  }
  checkSignal("launch", options.signal);
}

export function checkSignal(action: string, signal: unknown): void {
  if (signal === undefined || signal instanceof AbortSignal) return;
  throw new TypeError(`Cannot ${action}: signal is ${describe(signal)}; pass an AbortSignal`);
}

export function checkArgs(action: string, args: unknown): readonly unknown[] {
  if (args === undefined || Array.isArray(args)) return args ?? [];
  throw new TypeError(`Cannot ${action}: args is ${describe(args)}; pass an array of arguments`);
}

export function checkOptionsObject(action: string, options: unknown): void {
  if (typeof options === "object" && options !== null) return;
  throw new TypeError(`Cannot ${action}: options is ${describe(options)}; pass an object`);
}

function mayRead(url: URL): boolean {
  return Deno.permissions.querySync({ name: "read", path: url }).state === "granted";
}

/** A worker's modules are checked against the process's permissions, and Deno would prompt. */
function checkLoadable(url: URL): void {
  if (url.protocol !== "file:" || mayRead(url)) return;
  throw new MpiError(
    "UNSUPPORTED",
    `Cannot launch: the ranks may not load ${url}; pass --allow-read`,
  );
}

function moduleUrl(module: unknown): URL {
  if (module instanceof URL) return module;
  if (typeof module !== "string" || module === "") {
    throw new TypeError(
      `Cannot launch: module is ${
        describe(module)
      }; each rank loads the code itself, so pass the URL of a module that exports it, such as import.meta.url`,
    );
  }
  // One letter and a colon is a Windows drive.
  return /^[a-z][a-z\d+.-]+:/i.test(module) ? new URL(module) : pathToFileURL(resolve(module));
}

const DESCRIPTORS_PER_RANK = 6;
const SPARE_DESCRIPTORS = 16;

/** Deno panics if a worker cannot get its descriptors, so they are tried out first. */
function checkDescriptors(ranks: number, candidates: URL[]): void {
  const path = candidates.find((url) => url.protocol === "file:");
  if (!path) return;
  const needed = ranks * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS, files: Deno.FsFile[] = [];
  try {
    while (files.length < needed) files.push(Deno.openSync(path));
  } catch (error) {
    if (!/Too many open files/.test(String(error))) return;
    throw new RangeError(
      `Cannot launch ${ranks} ranks: they need ${needed} file descriptors and only ${files.length} are free; raise the limit with ulimit -n, or use fewer ranks`,
    );
  } finally {
    for (const file of files) file.close();
  }
}

/** What the world provides, for a request of memory kinds. */
export function kindsFor(request = ""): string {
  return provideKinds(request, () => cudaStatus().available);
}

/** Checks everything that can be checked before a thread starts. */
export function planJob(module: unknown, options: LaunchOptions): JobSetup {
  const url = moduleUrl(module), entry = new URL(RANK_ENTRY), cores = navigator.hardwareConcurrency;
  checkOptionTypes(options);
  const { backend = defaultBackend() } = options;
  const { timeout = Infinity } = options;
  if (backend !== "threads" && backend !== "mpi") {
    throw new RangeError(`Cannot launch: backend is ${describe(backend)}; pass "threads" or "mpi"`);
  }
  if (!(timeout > 0)) {
    throw new RangeError(
      `Cannot launch: timeout is ${timeout}; pass a positive number of milliseconds`,
    );
  }
  const ranks = options.ranks ?? Math.min(cores, MAX_RANKS);
  const threads = threadsFor(backend, () => checkInteger("launch", "ranks", ranks, 1, MAX_RANKS));
  const allocConf = options.allocConf ?? readEnv("MPI4DENO_ALLOC_CONF");
  if (allocConf !== undefined) parseAllocConf(allocConf);
  for (const each of [url, entry]) checkLoadable(each);
  checkDescriptors(threads, [entry, url]);
  return {
    entry: RANK_ENTRY,
    module: url.href,
    backend,
    threads,
    cores,
    ffi: hasLibc(),
    timeout,
    tuning: parseTuning(readEnv("MPI4DENO_TUNING")),
    provided: kindsFor(options.memoryAllocKinds),
    allocConf,
    tagOutput: options.tagOutput ?? false,
  };
}
