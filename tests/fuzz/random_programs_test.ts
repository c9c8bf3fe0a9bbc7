// A slice of `deno task test:random`.
import { TUNINGS } from "../support/tunings.ts";
import { runProgram } from "./run_program.ts";

Deno.test("a random program agrees with the serial model, with FFI and a trace", async () => {
  await runProgram({ seed: 1, ranks: 3, steps: 600, ffi: true, watch: "trace" });
});

Deno.test("a random program agrees with the serial model, without FFI, under a timeout", async () => {
  const tuning = TUNINGS["low thresholds"];
  await runProgram({ seed: 2, ranks: 3, steps: 600, ffi: false, tuning, watch: "timeout" });
});
