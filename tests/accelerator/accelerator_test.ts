import { CUDART_SYMBOLS, DRIVER_SYMBOLS } from "../../ffi/cudart.ts";
import { cudaTest, standInTest } from "../device/cuda_script.ts";

const RUN = "tests/accelerator/programs/run.ts";
const FAILURES = "tests/accelerator/programs/failures.ts";

cudaTest("buffers are checked, passed or refused as the kinds in force say", RUN, {
  args: ["policy.ts"],
});

cudaTest("CUDA memory is cached, and reused in stream order", RUN, { args: ["memory.ts"] });

cudaTest("calls go device to device or are staged, after the stream's earlier work", RUN, {
  args: ["paths.ts"],
});

standInTest("devices that cannot reach each other still reduce in kernels", RUN, {
  args: ["paths.ts", "deviceDataNeverVisitsTheHost", "buffersNeedNotBeOnTheRanksDevice"],
  env: { STAND_IN_PEER_ACCESS: "0", STAND_IN_RUNTIME_VERSION: "12000" },
});

cudaTest("reductions are staged where PTX cannot be compiled, and explain() says so", RUN, {
  args: ["without_kernels.ts"],
  env: { CUDA_DISABLE_PTX_JIT: "1", CUDA_CACHE_DISABLE: "1" },
});

standInTest(
  "a failure at any step of a call reaches every rank, and a sticky one ends the job",
  FAILURES,
);

standInTest("a rank gets the device memory that busy ranks have freed", RUN, {
  args: ["shared_device.ts"],
  env: { STAND_IN_CAPACITY: String(64 * 2 ** 20), CUDA_VISIBLE_DEVICES: "0" },
});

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
