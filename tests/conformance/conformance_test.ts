// A rank spends most of a run warming up, so each run here varies several things at once.
// `deno task test:slow` goes deeper on every rank count.
import { tempDir } from "../support/subprocess.ts";
import { TUNINGS } from "../support/tunings.ts";
import { runSuite } from "./run_suite.ts";

const SLICE = "--depth=0";
const ALGORITHMS = "--only=across the thresholds|every collective|whole groups|random mix";

let seed = 0;

function testSuite(name: string, ffi: boolean, ranks: string, options: string[], tuning?: string) {
  const seeded = [`--seed=${++seed}`, ...options];
  Deno.test(
    `conformance on ${ranks} ranks ${ffi ? "with" : "without"} FFI: ${name}`,
    () => runSuite(ffi, ranks, seeded, tuning),
  );
}

for (const ffi of [true, false]) {
  testSuite("typed arrays", ffi, "2", []);
  testSuite("a slice", ffi, ffi ? "1,7" : "1,4", [SLICE]);
  testSuite("Memory", ffi, "2", [SLICE, "--kinds=mpi:alloc_mem"]);
  testSuite("mixed kinds", ffi, "3", [SLICE, "--kinds=mpi:alloc_mem+array,shared,array"]);
}

testSuite("under a timeout", true, "3", [SLICE, "--timeout=60000"]);

Deno.test("conformance on 2 ranks with FFI: with a trace", async () => {
  using directory = tempDir();
  await runSuite(true, "2", [SLICE, `--trace=${directory.path}/trace.json`]);
});

for (const [name, tuning] of Object.entries(TUNINGS).slice(1)) {
  const options = [SLICE, "--max-bytes=5000", ALGORITHMS];
  testSuite(name, true, "3", options, tuning);
  // Without FFI nothing goes by address, so the last setting adds no path.
  if (/low/.test(name)) testSuite(name, false, "3", options, tuning);
}
