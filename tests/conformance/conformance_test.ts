import { assertEquals } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";
import { TUNINGS } from "../support/tunings.ts";

let seed = 0;

function testSuite(name: string, ffi: boolean, ranks: string, options: string[], tuning = "") {
  const args = [`--ranks=${ranks}`, `--seed=${++seed}`, ...options];
  Deno.test(`conformance on ${ranks} ranks ${ffi ? "with" : "without"} FFI: ${name}`, async () => {
    const { stdout, stderr } = succeeded(
      await runScript("tests/conformance/main.ts", args, {
        flags: [...ffi ? ["-A"] : ["-R", "-E"], "--v8-flags=--expose-gc"],
        env: { MPI4DENO_TUNING: tuning },
        deadlineMs: 300_000,
      }),
    );
    assertEquals([stdout.match(/\d+(?= ranks)/g).join(), stderr], [ranks, ""]);
  });
}

for (const ffi of [true, false]) {
  testSuite("typed arrays", ffi, "2,3", []);
  testSuite("a slice", ffi, "1,4,7", ["--depth=0"]);
  testSuite("Memory", ffi, "2", ["--depth=0", "--kinds=mpi:alloc_mem"]);
  testSuite("mixed kinds", ffi, "3", ["--depth=0", "--kinds=mpi:alloc_mem+array,shared,array"]);
  for (const [name, tuning] of Object.entries(TUNINGS).slice(1)) {
    testSuite(name, ffi, ffi ? "5" : "4", ["--depth=0", "--max-bytes=10000"], tuning);
  }
}
