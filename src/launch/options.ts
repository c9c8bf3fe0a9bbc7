// Checking a launch's arguments, and this process's ability to honour them.

import { resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { canLoadLibc } from "../../ffi/libc.ts";
import { readEnv } from "../../ffi/loader.ts";
import { NEVER_WAITS_BYTES } from "../calls/channel.ts";
import { checkInteger, describe, MpiError } from "../core/errors.ts";
import { provideKinds } from "../core/memory_kinds.ts";
import { checkSignal, checkTimeout } from "../core/options.ts";
import { cudaStatus } from "../device/status.ts";
import { parseAllocConf } from "../memory/config.ts";
import { MAX_RANKS } from "../runtime/layout.ts";
import { parseTuning } from "../runtime/tuning.ts";
import { defaultBackend, threadsFor } from "../backends/choose.ts";
import { modulesLoading } from "./load_module.ts";
import { Parcel } from "../comm/parcel.ts";
import { spawnersFor } from "./spawn.ts";
import { RANK_ENTRY } from "./rank_main.ts";
import type { CommonSetup } from "./rank_threads.ts";

/** How to start ranks. */
export interface LaunchOptions {
  /** From 1 to 512. Default: one per core. Under mpiexec the launcher decides. */
  ranks?: number;
  /** Default: `"mpi"` under an MPI launcher, else `"threads"`. */
  backend?: "threads" | "mpi";
  /** Under a launcher, whether ranks in other languages may be in the job. Default: found out. */
  peers?: "ours" | "any";
  /** The request for `mpi_memory_alloc_kinds`, such as `"cuda:device"`. Default: the launcher's, else none. */
  memoryAllocKinds?: string;
  /** Such as `"roundup_power2_divisions:4,huge_pages:off"`. Default: `$MPI4DENO_ALLOC_CONF`. */
  allocConf?: string;
  /** Milliseconds that one operation may wait before it throws TIMEOUT. Default: no limit. */
  timeout?: number;
  /** Stops every rank. */
  signal?: AbortSignal;
  /**
   * Milliseconds for which ranks may go on after `signal` fires, to save their work. They learn of
   * it from `comm.shouldStop()`. Default 0.
   */
  grace?: number;
  /** Puts `"[rank] "` before each line of console output. */
  tagOutput?: boolean;
  /** Writes a timeline of every call in Chrome's trace format to this path. */
  trace?: string;
  /** Also looks for the faults that cost time to find. Default: whether `$MPI4DENO_CHECK` is 1. */
  check?: boolean;
  /** Hears `comm.report` while the ranks run. If it throws, they are stopped with ABORTED. */
  onReport?(value: unknown, rank: number): void;
}

/** What `Pool.start` takes. */
export interface PoolOptions extends LaunchOptions {
  /** Replaces a rank that is lost in a `run`, as one lost in a task always is. Default false. */
  restart?: boolean;
  /** A call beyond this many waiting ones rejects at once with QUEUE_FULL. Default: no limit. */
  maxQueue?: number;
}

/** What all of a job's threads are told. */
export type JobSetup = Omit<CommonSetup, "memory">;

const OPTION_TYPES: Record<string, string> = {
  ranks: "number",
  backend: "string",
  peers: "string",
  memoryAllocKinds: "string",
  allocConf: "string",
  timeout: "number",
  signal: "object",
  grace: "number",
  tagOutput: "boolean",
  trace: "string",
  check: "boolean",
  onReport: "function",
};

export const POOL_OPTIONS: readonly string[] = [
  ...Object.keys(OPTION_TYPES),
  "restart",
  "maxQueue",
];
export const LAUNCH_OPTIONS: readonly string[] = [...Object.keys(OPTION_TYPES), "args"];

function checkOptionTypes(options: LaunchOptions): void {
  for (const [key, type] of Object.entries(OPTION_TYPES)) {
    const value = options[key as keyof LaunchOptions];
    if (value !== undefined && typeof value !== type) {
      throw new TypeError(`Cannot launch: ${key} is ${describe(value)}; pass a ${type}`);
    }
  }
  checkSignal("launch", options.signal);
}

export function packArgs(action: string, args: unknown = []): Parcel {
  if (Array.isArray(args)) return new Parcel(args, action, "args");
  throw new TypeError(`Cannot ${action}: args is ${describe(args)}; pass an array of arguments`);
}

/** Without this, each rank would load the module and start ranks of its own, for ever. */
function checkNotLoading(url: URL): void {
  const withoutSuffix = (href: string) => href.replace(/[?#].*/s, "");
  if (!modulesLoading().map(withoutSuffix).includes(withoutSuffix(url.href))) return;
  throw new TypeError(
    `Cannot launch ${url}: a rank is loading that module, so every new rank would launch it again; put the launch under if (import.meta.main)`,
  );
}

function mayRead(url: URL): boolean {
  return Deno.permissions.querySync({ name: "read", path: url }).state === "granted";
}

/** The first whose `node:worker_threads` can share the environment. */
const OLDEST_DENO = [2, 7] as const;

function checkRuntime(entry: URL): void {
  const refusal = (reason: string) => new MpiError("UNSUPPORTED", `Cannot launch: ${reason}`);
  const [major = 0, minor = 0] = Deno.version.deno.split(".", 2).map(Number);
  if ((major - OLDEST_DENO[0] || minor - OLDEST_DENO[1]) < 0) {
    throw refusal(
      `Deno ${
        OLDEST_DENO.join(".")
      } or later is needed, and this is ${Deno.version.deno}; upgrade it`,
    );
  }
  // Each rank would run the whole bundle as its main module, and launch again.
  if (!/\/(library\.generated\.js|rank_main\.ts)$/.test(entry.pathname)) {
    throw refusal(
      `mpi4deno has been bundled into ${entry}, and ranks need its own files; mark it as external when bundling`,
    );
  }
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
  const threads = ranks + spawnersFor(ranks, navigator.hardwareConcurrency);
  const needed = threads * DESCRIPTORS_PER_RANK + SPARE_DESCRIPTORS, files: Deno.FsFile[] = [];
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

function stallMs(): number {
  const given = readEnv("MPI4DENO_STALL")?.trim() || "60", seconds = Number(given);
  if (seconds >= 0) return 1000 * seconds || Infinity;
  throw new RangeError(
    `Cannot launch: $MPI4DENO_STALL is ${
      describe(given)
    }; set it to a number of seconds, or to 0 for no warning`,
  );
}

function checksByDefault(): boolean {
  const given = readEnv("MPI4DENO_CHECK")?.trim() || "0";
  if (given === "0" || given === "1") return given === "1";
  throw new RangeError(`Cannot launch: $MPI4DENO_CHECK is ${describe(given)}; set it to 1 or 0`);
}

/** Checks everything that can be checked before a thread starts. */
export function planJob(module: unknown, options: LaunchOptions, isPool: boolean): JobSetup {
  const url = moduleUrl(module), entry = new URL(RANK_ENTRY), cores = navigator.hardwareConcurrency;
  checkRuntime(entry);
  checkOptionTypes(options);
  const { backend = defaultBackend() } = options;
  const { timeout = Infinity, grace = 0 } = options;
  if (backend !== "threads" && backend !== "mpi") {
    throw new RangeError(`Cannot launch: backend is ${describe(backend)}; pass "threads" or "mpi"`);
  }
  if (![undefined, "ours", "any"].includes(options.peers)) {
    throw new RangeError(
      `Cannot launch: peers is ${describe(options.peers)}; pass "ours" or "any"`,
    );
  }
  checkTimeout("launch", timeout);
  if (!(grace >= 0)) {
    throw new RangeError(`Cannot launch: grace is ${grace}; pass 0 or more milliseconds`);
  }
  checkNotLoading(url);
  const ranks = options.ranks ?? Math.min(cores, MAX_RANKS);
  const threads = threadsFor(backend, () => checkInteger("launch", "ranks", ranks, 1, MAX_RANKS));
  const allocConf = options.allocConf ?? readEnv("MPI4DENO_ALLOC_CONF");
  if (allocConf !== undefined) parseAllocConf(allocConf);
  for (const each of [url, entry]) checkLoadable(each);
  checkDescriptors(threads, [entry, url]);
  const check = options.check ?? checksByDefault();
  const tuning = parseTuning(readEnv("MPI4DENO_TUNING"));
  // Every send that is allowed to wait then does.
  if (check) tuning.eager_bytes = NEVER_WAITS_BYTES;
  return {
    entry: RANK_ENTRY,
    module: url.href,
    backend,
    threads,
    cores,
    ffi: canLoadLibc(),
    timeout,
    stall: stallMs(),
    check,
    tuning,
    provided: kindsFor(options.memoryAllocKinds),
    allocConf,
    tagOutput: options.tagOutput ?? false,
    isPool,
    programArgs: Deno.args,
    loadingAbove: modulesLoading(),
    stopRequest: grace > 0 ? new Int32Array(new SharedArrayBuffer(4)) : undefined,
  };
}
