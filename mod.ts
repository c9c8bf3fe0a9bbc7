/**
 * MPI for Deno. Write a parallel program once, and run it on worker threads, on GPUs, or across a
 * cluster under `mpiexec`.
 *
 * @example
 * ```ts
 * import { type Communicator, launch } from "./mod.ts";
 *
 * export default function main(comm: Communicator) {
 *   const total = comm.allreduce(comm.rank + 1, "sum");
 *   if (comm.rank === 0) console.log(total);
 * }
 *
 * if (import.meta.main) await launch(import.meta.url, { ranks: 4 });
 * ```
 *
 * @module
 */

// Each thread loads the library for itself, so it runs from a bundle of the sources.
// @ts-types="./src/values.ts"
export {
  Communicator,
  cuda,
  Info,
  launch,
  loadNpy,
  Memory,
  MpiError,
  MpiRequest,
  ParallelFile,
  Pool,
  PROC_NULL,
  Region,
  saveNpy,
} from "./src/bundle/library.generated.js";

export type { RankArgs, RankFunction, RankResult } from "./src/launch/launch.ts";
export type { LaunchOptions, PoolOptions } from "./src/launch/options.ts";
export type { Items, MapOptions, PoolStats, TaskArgs, TaskOptions } from "./src/tasks/options.ts";
export type { Grid } from "./src/comm/communicator.ts";
export type { Edges, Graph } from "./src/comm/graph.ts";
export type { Halo, HaloOptions } from "./src/comm/halo.ts";
export type { GridOf } from "./src/comm/grid.ts";
export type { ObjectCommunicator } from "./src/comm/objects.ts";
export type * from "./src/comm/options.ts";
export type * from "./src/comm/records/types.ts";
export type { MpiWindow, SharedWindow } from "./src/comm/windows/window.ts";
export type { Envelope } from "./src/calls/channel.ts";
export type { FileStats, FileView } from "./src/io/parallel_file.ts";
export type { LinesOptions, OpenOptions } from "./src/io/parallel_file.ts";
export type { LoadNpyOptions, SaveNpyOptions } from "./src/comm/npy.ts";
export type { Cuda, CudaStatus } from "./src/cuda/cuda.ts";
export type { Kernel, KernelLaunchOptions } from "./src/cuda/cuda.ts";
export type { AllocatorStats, Data } from "./src/memory/memory.ts";
export type { Part, PartOf } from "./src/memory/region.ts";
export type { Subarray } from "./src/core/layout.ts";
export type { ArrayType, TypedArray } from "./src/core/element_types.ts";
export type { MpiErrorCode } from "./src/core/errors.ts";
export type { InfoInit } from "./src/core/info.ts";
export type { AllocatedKind, BufferClass, MemoryKind } from "./src/core/memory_kinds.ts";
export type { BuiltinOp } from "./src/core/reductions.ts";
export type { Explanation, Stats } from "./src/core/reports.ts";
