import { cudaTest } from "../device/cuda_script.ts";
import { ON_REAL_GPU } from "../support/cudart/build.ts";
import { conformanceChecks, LIBRARY_CHECKS } from "./checks.ts";

for (const { name, script, args, env } of [...LIBRARY_CHECKS, ...conformanceChecks(!ON_REAL_GPU)]) {
  cudaTest(name, script, { args, env });
}
