export * from "../accelerator/cuda.ts";
