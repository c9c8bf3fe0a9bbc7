import type { Located } from "../../core/buffers.ts";
import { FLOAT32 } from "../../core/element_types.ts";
import { currentDevice } from "../../device/device.ts";
import { MAX_OPERANDS, reducerOn } from "../../device/kernels/reduce.ts";
import type { MemoryPolicy } from "../../cuda/policy.ts";
import type { Collectives } from "../call.ts";
import type { Channel, Offer } from "../channel.ts";
import { AcceleratorCollectives } from "./collectives.ts";

function describePaths({ backend, sharesDevices, size }: Channel): string {
  if (!sharesDevices) {
    const cause = backend === "mpi"
      ? "the ranks are separate processes"
      : "a rank asserts host memory";
    return `device buffers are staged through pinned memory, because ${cause}`;
  }
  const problem = size > MAX_OPERANDS
    ? `the kernels take at most ${MAX_OPERANDS} ranks`
    : reducerOn(currentDevice("explain")).problem(FLOAT32);
  const reductions = problem === undefined
    ? "built-in reductions run in kernels"
    : `reductions are staged through pinned memory, because the kernels cannot be used (${problem})`;
  return `device buffers go from device to device, and ${reductions}`;
}

/** `next` serves the calls on host memory. */
export function offerAccelerator(
  channel: Channel,
  policy: MemoryPolicy,
  next: Collectives,
): Offer<Located> {
  if (policy.buffers === "host") {
    return { reason: `no accelerator memory is used: ${policy.reason}` };
  }
  const checks = policy.buffers === "device"
    ? "every buffer is on a device, so none is checked"
    : "each buffer of unknown kind is checked";
  return {
    // Finding out loads the kernels, which is put off until somebody asks or reduces.
    get reason() {
      return `${checks}: ${policy.reason}; ${describePaths(channel)}`;
    },
    collectives: new AcceleratorCollectives(channel, policy.stats, next),
  };
}
