// Describes the machine for the GPU report, or fails with the reason why CUDA cannot be used.
import { cuda } from "../../mod.ts";
import {
  hasConcurrentManagedAccess,
  requireRuntime,
} from "../../src/bundle/internals.generated.js";
import { ON_STAND_IN } from "../support/cudart/control.ts";

function deviceNames(): string {
  const args = ["--query-gpu=name,memory.total,driver_version", "--format=csv,noheader"];
  try {
    const { stdout } = new Deno.Command("nvidia-smi", { args }).outputSync();
    return new TextDecoder().decode(stdout).trim().replaceAll("\n", "; ");
  } catch {
    return "nvidia-smi was not found";
  }
}

const { available, reason } = cuda.status();
if (!available) {
  console.error(`Cannot report on a GPU: ${reason}`);
  Deno.exit(1);
}
const { runtimeVersion, driverVersion, deviceCount } = requireRuntime("report");
const names = ON_STAND_IN ? "**the stand-in for libcudart, and no GPU**" : deviceNames();
console.log(`- Devices: ${deviceCount} (${names})
- CUDA: runtime ${runtimeVersion}, driver ${driverVersion}
- Concurrent access to managed memory: ${hasConcurrentManagedAccess() ? "yes" : "no"}
- Host: Deno ${Deno.version.deno}, ${Deno.build.target} ${Deno.osRelease()}, ${navigator.hardwareConcurrency} cores
- Date: ${new Date().toISOString()}`);
