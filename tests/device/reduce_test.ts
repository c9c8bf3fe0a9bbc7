import { cudaTest } from "./cuda_script.ts";

cudaTest(
  "the reduction kernels give a serial fold's bits, and write nothing else",
  "tests/device/programs/folds.ts",
);
