// Reductions on the device. Each rank owns a slice of the elements, which one kernel reads from
// every rank and writes to every rank that needs it: n bytes read and n written for each rank.

import * as op from "../operations.ts";
import { reducerOn } from "../../device/kernels/reduce.ts";
import { resultRange } from "../call.ts";
import { type DeviceWork, shifted } from "./device_work.ts";
import type { CudaCall, Party, Place } from "./plan.ts";

/** Slices are multiples of this, which keeps them aligned and spares small calls most launches. */
const SLICE_BYTES = 65536;
/** The scratch memory for operands that are on other devices, for all ranks together. */
const REMOTE_BYTES = 32 * 2 ** 20;
const VECTOR_BYTES = 16;

/** The bytes of the input that `rank` folds. */
function sliceOf(call: CudaCall, rank: number, size: number): [begin: number, end: number] {
  const { bytes } = call.type;
  if (call.operation === op.REDUCE_SCATTER) {
    const [first, last] = resultRange(call, rank);
    return [first * bytes, last * bytes];
  }
  const total = call.length * bytes, slice = SLICE_BYTES * Math.ceil(total / size / SLICE_BYTES);
  return [Math.min(total, rank * slice), Math.min(total, (rank + 1) * slice)];
}

/** Where each rank wants the result of the slice that starts at `begin`, if it wants it. */
function targetsOf(call: CudaCall, parties: Party[], rank: number, begin: number) {
  return parties.map(({ output }, peer): Place | undefined => {
    if (call.operation === op.REDUCE_SCATTER) return peer === rank ? output : undefined;
    return call.operation !== op.REDUCE || peer === call.root ? shifted(output, begin) : undefined;
  });
}

/**
 * Queues this rank's share. Memory on another device is copied to scratch and back, never handed to
 * the kernel: peer access may be missing, and does not cover all memory that can be wrapped.
 */
export function queueFold(work: DeviceWork, call: CudaCall, parties: Party[], rank: number): void {
  const [begin, end] = sliceOf(call, rank, parties.length);
  if (begin === end) return;
  const { type, operation } = call, reduction = call.reduction!;
  const mode = operation === op.SCAN
    ? "inclusive"
    : operation === op.EXSCAN
    ? "exclusive"
    : "total";
  const sources = parties.map(({ input }) => shifted(input, begin));
  const targets = targetsOf(call, parties, rank, begin);

  const isRemote = (place: Place | undefined): place is Place => !!place && !work.isLocal(place);
  const remote = parties.map((_, peer) => isRemote(sources[peer]) || isRemote(targets[peer]));
  const share = SLICE_BYTES * Math.floor(REMOTE_BYTES / parties.length / SLICE_BYTES);
  const step = Math.min(end - begin, remote.includes(true) ? share : Infinity);
  // Kernels use vectors only where all operands are misaligned alike.
  const skew = sources[rank]!.address % VECTOR_BYTES;
  const slots = remote.map((needed) =>
    needed && shifted(work.scratch(skew + step), skew)
  ) as Place[];

  for (let offset = 0; offset < end - begin; offset += step) {
    const bytes = Math.min(step, end - begin - offset);
    const operand = (place: Place, peer: number) =>
      isRemote(place) ? slots[peer]!.address : (place as Place).address + offset;
    sources.forEach((source, peer) => {
      if (isRemote(source)) work.copy(slots[peer]!, shifted(source, offset), bytes);
    });
    reducerOn(work.device).launch(work.stream, {
      type,
      reduction,
      mode,
      count: bytes / type.bytes,
      sources: sources.map(operand),
      targets: targets.flatMap((target, peer) => target ? [operand(target, peer)] : []),
    });
    targets.forEach((target, peer) => {
      if (isRemote(target)) work.copy(shifted(target, offset), slots[peer]!, bytes);
    });
  }
}
