// What the bundle is made from: all that mod.ts exports, other than types.

export { launch } from "./launch/launch.ts";
export { Pool } from "./launch/pool.ts";
export { PROC_NULL } from "./comm/arguments.ts";
export { Communicator } from "./comm/communicator.ts";
export { loadNpy, saveNpy } from "./comm/npy.ts";
export { ParallelFile } from "./io/parallel_file.ts";
export { cuda } from "./cuda/cuda.ts";
export { Memory } from "./memory/memory.ts";
export { Region } from "./memory/region.ts";
export { MpiRequest } from "./runtime/request.ts";
export { MpiError } from "./core/errors.ts";
export { Info } from "./core/info.ts";

// Not for users: an I/O thread imports it from the file that holds it.
export { carryOut } from "./io/io_thread.ts";
