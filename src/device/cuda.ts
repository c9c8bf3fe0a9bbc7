import { type CudaStatus, cudaStatus } from "./status.ts";

export type { CudaStatus };

/** This rank's CUDA device. */
export const cuda = {
  /** Whether CUDA can be used, and if not, why. Never throws. */
  status(): CudaStatus {
    return cudaStatus();
  },
};
