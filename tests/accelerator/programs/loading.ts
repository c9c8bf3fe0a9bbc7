// Three ranks on two devices, in a process that loads no other kernels.
import { assertEquals } from "@std/assert";
import { Memory } from "../../../mod.ts";
import { processCount } from "../../support/cudart/control.ts";
import { assertAll } from "./ranks.ts";

export function theReductionsAreLoadedOncePerDevice(comm) {
  // Long enough for every rank to have a slice to fold.
  for (const [type, length] of [[Float32Array, 40_000], [Float64Array, 20_000]]) {
    using data = Memory.alloc(type, length, { kind: "cuda:device" });
    data.copyFrom(new type(length).fill(1));
    assertAll(comm.allreduce(data, "sum", { into: data }), 3);
  }
  assertEquals(processCount("launches"), 6);
  assertEquals(processCount("cudaLibraryLoadData") + processCount("cuModuleLoadDataEx"), 2);
}
