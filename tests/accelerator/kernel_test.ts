import { standInTest } from "../device/cuda_script.ts";

const KERNELS = "tests/accelerator/programs/kernels.ts";

standInTest("Kernel works on a runtime older than 12.8", KERNELS, {
  env: { STAND_IN_RUNTIME_VERSION: "12040" },
});

standInTest("Kernel works on a driver that is older than its runtime", KERNELS, {
  env: { STAND_IN_RUNTIME_VERSION: "12090", STAND_IN_DRIVER_VERSION: "12000" },
});
