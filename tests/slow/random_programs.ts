// `deno task test:random [FIRST_SEED]`: random programs of 100,000 steps in all with FFI, and as many
// without, at every setting of the thresholds. A step is one call or more on every rank.
import { runProgram } from "../fuzz/run_program.ts";
import { TUNINGS } from "../support/tunings.ts";

/** The steps of each program, by its ranks. */
const STEPS = { 1: 2000, 2: 14_000, 3: 10_000, 5: 4600, 8: 2000, 17: 800 };
const WATCHES = [undefined, "timeout", undefined, "trace", undefined] as const;

let seed = Number(Deno.args[0] ?? 0);
for (const ffi of [true, false]) {
  let total = 0;
  for (const [name, tuning] of Object.entries(TUNINGS)) {
    for (const [ranks, steps] of Object.entries(STEPS)) {
      const watch = WATCHES[++seed % WATCHES.length];
      console.log(`Seed ${seed}: ${ranks} ranks, ${name}${watch ? `, a ${watch}` : ""}`);
      await runProgram({ seed, ranks: Number(ranks), steps, ffi, tuning, watch });
      total += steps;
    }
  }
  console.log(`${total} steps agreed with the serial model, ${ffi ? "with" : "without"} FFI`);
}
