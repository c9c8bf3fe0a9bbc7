// `deno task test:faults [FIRST_SEED]`: 1,000 failures at random points of random jobs, with and
// without FFI. A wrong outcome is printed with its seed, which programs/injected_faults.ts replays.
import { injectFaults } from "../launch/inject_faults.ts";
import { TUNINGS } from "../support/tunings.ts";

const BATCH = 100;
const BATCHES = ["default thresholds", ...Object.keys(TUNINGS)];

const first = Number(Deno.args[0] ?? 0);
let seed = first;
for (const tuning of BATCHES) {
  for (const ffi of [true, false]) {
    console.log(`Seeds ${seed} to ${seed + BATCH - 1}: ${tuning}, ${ffi ? "with" : "without"} FFI`);
    await injectFaults(seed, BATCH, ffi, TUNINGS[tuning]);
    seed += BATCH;
  }
}
console.log(`${seed - first} failures injected, with no hang, crash or wrong error`);
