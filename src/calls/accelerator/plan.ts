// What ranks that share a CUDA context tell each other before a call, and the path they then take.

import { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import { elementCount, onHost } from "../../core/buffers.ts";
import type { TypedArray } from "../../core/element_types.ts";
import { currentDevice } from "../../device/device.ts";
import { MAX_OPERANDS, reducerOn } from "../../device/kernels/reduce.ts";
import type { Call } from "../call.ts";

export type CudaCall = Call<TypedArray | CudaBuffer>;

/** A place in a device's memory. */
export interface Place {
  readonly address: number;
  readonly device: number;
}

/** Where an empty buffer is. */
export const NOWHERE: Place = { address: 0, device: 0 };

/** One rank's part in a call that goes from device to device. */
export interface Party {
  readonly input: Place;
  readonly inputLength: number;
  readonly output: Place;
  /** The device on which the rank queues its share of the work. */
  readonly worksOn: number;
}

const isOnDevice = (buffer: CudaCall["input"]) =>
  buffer !== undefined && !onHost(buffer) && buffer instanceof CudaBuffer;

/** Whether any of a call's buffers is on a device. */
export function touchesDevice({ input, output }: CudaCall): boolean {
  return isOnDevice(input) || isOnDevice(output);
}

/** Whether this rank's input can be used where it is. An empty array is nowhere. */
export function canStayOnDevice({ input, reduction, type }: CudaCall, size: number): boolean {
  if (input && onHost(input) && input.length > 0) return false;
  if (!reduction) return true;
  if (size > MAX_OPERANDS) return false;
  return reducerOn(currentDevice("reduce")).problem(type) === undefined;
}

/** How many numbers each rank announces. */
const NUMBERS = 6;

/** What a rank tells the others of a call that can stay on the device. They may write to `output`. */
export function announce(input: CudaCall["input"], output: Place, worksOn: number): Float64Array {
  const { address, device } = input instanceof CudaBuffer ? input : NOWHERE;
  const length = input ? elementCount(input) : 0;
  return Float64Array.of(worksOn, length, address, device, output.address, output.device);
}

/** Every rank's part. */
export function partiesOf(announcements: Float64Array): Party[] {
  const parties: Party[] = [];
  for (let first = 0; first < announcements.length; first += NUMBERS) {
    const at = (index: number) => announcements[first + index]!;
    const [input, output] = [2, 4].map((index) => ({ address: at(index), device: at(index + 1) }));
    parties.push({ worksOn: at(0), inputLength: at(1), input: input!, output: output! });
  }
  return parties;
}
