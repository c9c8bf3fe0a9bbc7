import type { BufferClass } from "./memory_kinds.ts";

/** What a communicator or file does about accelerator memory, and why. */
export interface Explanation {
  /** `"host"`: no accelerator memory is used. `"device"`: only `"cuda:device"`. `"any"`: look each time. */
  buffers: BufferClass;
  /** Every candidate, one of them named `"accelerator"`, with why it was taken or declined. */
  components: { name: string; selected: boolean; reason: string }[];
}

/** This rank's counters for one communicator or file. */
export interface Stats {
  /** Calls to `cudaPointerGetAttributes`. */
  pointerChecks: number;
  /** Bytes copied between device and host on the caller's behalf. */
  stagedBytes: number;
}
