// For a process in which PTX cannot be compiled.
import { assertEquals, assertMatch } from "@std/assert";
import { assertAll, filled, reasonOf, stagedBy } from "./ranks.ts";

export function reductionsAreStagedWithoutKernels(comm) {
  assertMatch(
    reasonOf(comm),
    /reductions are staged .*kernels cannot be used \(Cannot load kernel/,
  );
  using data = filled(1000, comm.rank + 1);
  assertEquals(stagedBy(comm, () => comm.allreduce(data, "prod", { into: data })), 8000);
  assertEquals(stagedBy(comm, () => comm.bcast(data)), 0);
  assertAll(data, 6);
}
