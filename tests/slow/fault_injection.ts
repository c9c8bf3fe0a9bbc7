// `deno task test:faults [FIRST_SEED]`: 10,000 failures at random points of random jobs, with and
// without FFI. A wrong outcome is printed with its seed, which programs/injected_faults.ts replays.
import { injectFaults } from "../launch/inject_faults.ts";
import { TUNINGS } from "../support/tunings.ts";

const BATCH = 1250;
const BATCHES = ["default thresholds", ...Object.keys(TUNINGS)];
const LIMIT_MS = 2000;

const first = Number(Deno.args[0] ?? 0);
let seed = first;
for (const tuning of BATCHES) {
  for (const ffi of [true, false]) {
    console.log(`Seeds ${seed} to ${seed + BATCH - 1}: ${tuning}, ${ffi ? "with" : "without"} FFI`);
    console.log(await injectFaults(seed, BATCH, ffi, TUNINGS[tuning], LIMIT_MS));
    seed += BATCH;
  }
}
console.log(`${seed - first} failures injected, with no hang, crash, delay or wrong error`);
