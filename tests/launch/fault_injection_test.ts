// A slice of `deno task test:faults`.
import { TUNINGS } from "../support/tunings.ts";
import { injectFaults } from "./inject_faults.ts";

Deno.test("failures at random points give the right error, with FFI", async () => {
  await injectFaults(0, 30, true);
});

Deno.test("failures at random points give the right error, without FFI", async () => {
  await injectFaults(100, 20, false, TUNINGS["low thresholds"]);
});
