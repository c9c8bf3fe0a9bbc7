// Prints `cuda.status()`, and the error that an attempt to use CUDA gives.
import { cuda } from "../../../src/cuda/cuda.ts";

let error;
try {
  cuda.synchronize();
} catch (caught) {
  error = `${caught.code}: ${caught.message}`;
}
console.log(JSON.stringify({ status: cuda.status(), error }));
