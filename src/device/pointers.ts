import { CUDA, STRUCT_BYTES } from "../../ffi/cudart.ts";
import { check } from "./errors.ts";
import { currentDevice } from "./device.ts";
import { isSubstitute } from "./managed.ts";

/** Where an address points. */
export type Location =
  | { readonly kind: "system"; readonly device?: undefined }
  | { readonly kind: "cuda:host" | "cuda:device" | "cuda:managed"; readonly device: number };

const SYSTEM: Location = { kind: "system" };
const ACTION = "look up a buffer's memory kind";

let attributes: Int32Array<ArrayBuffer> | undefined;
const wide = new BigUint64Array(1);
const halves = new Uint32Array(wide.buffer);

/** Asks CUDA where an address points: the one call to cudaPointerGetAttributes. */
export function locate(address: number): Location {
  const { api } = currentDevice(ACTION);
  attributes ??= new Int32Array(STRUCT_BYTES.cudaPointerAttributes / 4);
  // A bigint read from an array keeps the call on V8's fast path.
  halves[0] = address;
  halves[1] = address / 0x1_0000_0000;
  check(ACTION, "cudaPointerGetAttributes", api.cudaPointerGetAttributes(attributes, wide[0]!));
  switch (attributes[0]) {
    case CUDA.cudaMemoryTypeHost:
      return { kind: isSubstitute(address) ? "cuda:managed" : "cuda:host", device: attributes[1]! };
    case CUDA.cudaMemoryTypeDevice:
      return { kind: "cuda:device", device: attributes[1]! };
    case CUDA.cudaMemoryTypeManaged:
      return { kind: "cuda:managed", device: attributes[1]! };
    default:
      return SYSTEM;
  }
}
