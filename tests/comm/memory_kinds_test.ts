import { assertEquals } from "@std/assert";
import { launch } from "../../mod.ts";
import { testRankChecks } from "../support/rank_checks.ts";
import { runScript, succeeded } from "../support/subprocess.ts";

const program = import.meta.resolve("./programs/memory_kinds.ts");

testRankChecks("memory kinds on a host", program, 2);

Deno.test("the world provides mpi,system and then each supported entry once, as spelled", async () => {
  const request = " SYSTEM ,rocm:device,MPI:Alloc_Mem,level_zero, mpi:alloc_mem,mpi:other,sys,mpi";
  assertEquals(await launch(program, { ranks: 2, memoryAllocKinds: request }), [
    "mpi,system,MPI:Alloc_Mem",
    "mpi,system,MPI:Alloc_Mem",
  ]);
});

Deno.test("a request for CUDA is dropped where CUDA is not available", async () => {
  const env = { MPI4DENO_LIBCUDART: "/nonexistent/libcudart.so" };
  for (const flags of [["-R"], ["-A"]]) {
    const { stdout, stderr } = succeeded(await runScript(program, ["cuda"], { flags, env }));
    assertEquals([stdout, stderr], ["mpi,system\n", ""]);
  }
});
