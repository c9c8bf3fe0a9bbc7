import process from "node:process";
import { setup } from "../runtime/rank_state.ts";

/**
 * This thread's share of the 65,530 mappings that Linux allows a process, at up to three a chunk.
 * V8 ends the process when it cannot get one for itself.
 */
export const MAX_HOST_CHUNKS: number = Math.floor(16_000 / setup.threads);

/** The bytes that the machine has, or its cgroup if fewer. Infinity if Deno may not say. */
export function machineBytes(): number {
  const { state } = Deno.permissions.querySync({ name: "sys", kind: "systemMemoryInfo" });
  if (state !== "granted") return Infinity;
  try {
    return Math.min(Deno.systemMemoryInfo().total, process.constrainedMemory() || Infinity);
  } catch {
    return Infinity;
  }
}
