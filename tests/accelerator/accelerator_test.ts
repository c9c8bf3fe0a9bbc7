import { assertEquals } from "@std/assert";
import { CUDART_SYMBOLS, DRIVER_SYMBOLS } from "../../ffi/cudart.ts";
import { NEEDS_STAND_IN, SAMPLES, standInTest } from "../device/cuda_script.ts";
import { standInEnv } from "../support/cudart/build.ts";
import { testUnless } from "../support/skip.ts";
import { runScript } from "../support/subprocess.ts";

const RUN = "tests/accelerator/programs/run.ts";
const FAILURES = "tests/accelerator/programs/failures.ts";

standInTest("devices that cannot reach each other still reduce in kernels", RUN, {
  args: [
    "paths.ts",
    "deviceDataNeverVisitsTheHost",
    "buffersNeedNotBeOnTheRanksDevice",
  ],
  env: { STAND_IN_PEER_ACCESS: "0", STAND_IN_RUNTIME_VERSION: "12000" },
});

const EXCLUSIVE = { STAND_IN_CONCURRENT_MANAGED: "0" };

standInTest("managed memory is safe to touch where kernels would shut the host out", RUN, {
  args: [
    "exclusive_managed.ts",
    "viewsOutlastOtherRanksKernels",
    "theMemoryKeepsItsKind",
    "anotherLibrarysMemoryIsKeptFromTheHost",
  ],
  env: EXCLUSIVE,
});

testUnless(NEEDS_STAND_IN, "the stand-in shuts the host out as such a device does", async () => {
  const env = { ...await standInEnv(SAMPLES), ...EXCLUSIVE };
  const { signal } = await runScript(RUN, ["exclusive_managed.ts", "touchRegardless"], { env });
  assertEquals(signal, "SIGSEGV");
});

standInTest(
  "a failure at any step of a call reaches every rank, and a sticky one ends the job",
  FAILURES,
);

standInTest("a rank gets the device memory that busy ranks have freed", RUN, {
  args: ["shared_device.ts"],
  env: { STAND_IN_CAPACITY: String(64 * 2 ** 20), CUDA_VISIBLE_DEVICES: "0" },
});

for (const [loader, version] of [["runtime", "13000"], ["driver", "12040"]]) {
  standInTest(`the ${loader} loads the reductions once for each device, not for each rank`, RUN, {
    args: ["loading.ts"],
    env: { STAND_IN_RUNTIME_VERSION: version },
  });
}

// These cannot fail, are the business of cuda.status(), or only clean up.
const NEVER_REPORTED = /GetVersion|Error|GetDeviceCount|Destroy|Unload|cudaDeviceSynchronize/;
const calls = Object.keys({ ...CUDART_SYMBOLS, ...DRIVER_SYMBOLS })
  .filter((name) => !NEVER_REPORTED.test(name));
const ofOldRuntimes = (name: string) => /^cu[A-Z]|EntryPoint/.test(name);

standInTest("a failure of each runtime call is named on every rank, and leaks nothing", FAILURES, {
  args: calls.filter((name) => !ofOldRuntimes(name)),
});

standInTest("a failure of each driver call is named on every rank, and leaks nothing", FAILURES, {
  args: calls.filter((name) => ofOldRuntimes(name) && name !== "cudaGetDriverEntryPoint"),
  env: { STAND_IN_RUNTIME_VERSION: "12060" },
});
