// One call from device to device: the ranks swap addresses, each queues its share of the work on
// its own stream and waits for it, and they meet again.

import { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import type { StagingCounter } from "../../cuda/staging.ts";
import { onHost } from "../../core/buffers.ts";
import { totalOf } from "../../core/counts.ts";
import { REDUCE_SCATTER } from "../operations.ts";
import { drainAllRanks } from "../../device/device.ts";
import { failJob } from "../../runtime/job.ts";
import type { Steps } from "../../runtime/steps.ts";
import { onThreadEnd } from "../../runtime/rank_state.ts";
import { type Block, blocksFor, prepareOutput } from "./blocks.ts";
import { DeviceWork, shifted } from "./device_work.ts";
import { queueFold } from "./folding.ts";
import type { Meeting } from "./meeting.ts";
import { announce, type CudaCall, NOWHERE, partiesOf, type Party, type Place } from "./plan.ts";
import { copyToHost } from "./staged.ts";

function* settle({ input, output }: CudaCall): Steps {
  if (input instanceof CudaBuffer) yield input.settled();
  if (output instanceof CudaBuffer) yield output.settled();
}

/**
 * Where the result is put together: in the output, unless that is on the host or overlaps the input,
 * which others are reading. The input may lie `harmlessOffset` bytes into the output.
 */
function resultPlace(work: DeviceWork, call: CudaCall, harmlessOffset: number | undefined): Place {
  const { input, output } = call;
  if (!output || output.byteLength === 0) return NOWHERE;
  if (onHost(output)) return work.scratch(output.byteLength);
  if (!(input instanceof CudaBuffer) || input.length === 0) return output;
  const offset = input.address - output.address;
  const apart = offset >= output.byteLength || -offset >= input.byteLength;
  return apart || offset === harmlessOffset ? output : work.scratch(output.byteLength);
}

/** Where a rank's whole input belongs in its result, if it does. */
function ownOffset(call: CudaCall, blocks: Block[], rank: number): number | undefined {
  const own = blocks.findIndex(({ source }) => source === rank);
  if (own < 0 || blocks[own]!.count !== call.input!.length) return undefined;
  return totalOf(blocks.slice(0, own).map(({ count }) => count)) * call.type.bytes;
}

function queueCopies(work: DeviceWork, call: CudaCall, blocks: Block[], result: Place): void {
  let offset = 0;
  for (const { place, count } of blocks) {
    work.copy(shifted(result, offset), place, count * call.type.bytes);
    offset += count * call.type.bytes;
  }
}

/** The nonblocking calls in which other ranks' devices may be using this rank's memory. */
const exposed = new Set<Party[]>();
let guardsThreadEnd = false;

/** A stopped job waits for the copies of blocking calls, but it cannot wait for ranks to poll. */
function outwait(parties: Party[]): void {
  if (exposed.delete(parties)) drainAllRanks(new Set(parties.map(({ worksOn }) => worksOn)));
}

function expose(parties: Party[]): void {
  if (!guardsThreadEnd) onThreadEnd(() => exposed.forEach(outwait));
  guardsThreadEnd = true;
  exposed.add(parties);
}

/** Has every rank do its share. When this ends, no rank is using another's memory any more. */
function* together(meeting: Meeting, work: DeviceWork, parties: Party[], queue: () => void): Steps {
  try {
    if (!meeting.blocking) {
      expose(parties);
      // The buffers were announced before they were ready.
      yield* meeting.barrier();
    }
    yield* work.perform(queue);
    yield* meeting.barrier();
    exposed.delete(parties);
  } catch (error) {
    throw failJob(error);
  } finally {
    outwait(parties);
  }
}

/** Makes the call on the device and returns true, unless another rank needs the host. */
export function* tryDirect(
  meeting: Meeting,
  call: CudaCall,
  counter: StagingCounter,
): Steps<boolean> {
  using work = new DeviceWork(meeting.blocking);
  const { rank } = meeting, inPlace = call.operation === REDUCE_SCATTER ? undefined : 0;
  let result = call.reduction ? resultPlace(work, call, inPlace) : NOWHERE;
  if (meeting.blocking) yield* settle(call);
  const ours = announce(call.input, result, work.device.index);
  const announcements = yield* meeting.announce(ours);
  if (!announcements) return false;
  const parties = partiesOf(announcements);

  let queue = () => queueFold(work, call, parties, rank);
  if (!call.reduction) {
    const blocks = yield* blocksFor(meeting, call, parties);
    prepareOutput(meeting, call, blocks);
    result = resultPlace(work, call, ownOffset(call, blocks, rank));
    queue = () => queueCopies(work, call, blocks, result);
  }
  yield* settle(call);
  yield* together(meeting, work, parties, queue);

  const { output } = call;
  if (!output || result === output || result === NOWHERE) return true;
  if (onHost(output)) yield* copyToHost(output, result.address, counter);
  else yield* work.perform(() => work.copy(output, result, output.byteLength));
  return true;
}
