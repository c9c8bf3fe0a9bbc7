// The path that always works: copy to the host, make the call there, and copy the result back. No
// other rank can tell, so it serves beside ranks that assert host memory, and under libmpi.

import { addressOf, copyBytes } from "../../../ffi/libc.ts";
import type { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import { download, type StagingCounter, upload } from "../../cuda/staging.ts";
import { onHost } from "../../core/buffers.ts";
import type { TypedArray } from "../../core/element_types.ts";
import { runBlocking, type Steps } from "../../runtime/steps.ts";
import { BCAST } from "../operations.ts";
import { callOn } from "../call.ts";
import type { Meeting } from "./meeting.ts";
import type { CudaCall } from "./plan.ts";

/** Fills an array from device memory that no work is pending on. */
export function copyToHost(array: TypedArray, address: number, counter: StagingCounter): Steps {
  return download(
    { address, byteLength: array.byteLength },
    counter,
    ({ address, bytes }, offset) => {
      copyBytes(addressOf(array) + offset, address, bytes.length);
    },
  );
}

function* stageInput(array: TypedArray, buffer: CudaBuffer, counter: StagingCounter): Steps {
  yield buffer.settled();
  yield* copyToHost(array, buffer.address, counter);
}

function* stageOutput(buffer: CudaBuffer, array: TypedArray, counter: StagingCounter): Steps {
  yield buffer.settled();
  yield* upload(buffer, counter, ({ address, bytes }, offset) => {
    copyBytes(address, addressOf(array) + offset, bytes.length);
    return bytes.length;
  });
}

export function* runStaged(meeting: Meeting, call: CudaCall, counter: StagingCounter): Steps {
  const standIn = <B extends TypedArray | undefined>(buffer: B | CudaBuffer) =>
    !buffer || onHost(buffer) ? buffer as B : meeting.array(call.type, buffer.length);
  const { input } = call, stagedInput = standIn(input);
  const staged = callOn(
    call,
    stagedInput,
    call.output === input ? stagedInput : standIn(call.output),
  );
  const makeStandIn = (length: number) => staged.output = standIn(call.makeOutput(length));
  staged.makeOutput = makeStandIn;
  // An input that overlaps where the result will go must be seen to.
  const into = call.caller?.into;
  if (into && onHost(into)) staged.caller = { ...call.caller!, into };

  const isBcast = call.operation === BCAST, isRoot = meeting.rank === call.root;
  if (input && !onHost(input) && (isRoot || !isBcast)) {
    const copying = stageInput(staged.input!, input, counter);
    if (meeting.channel.blocksOutright) runBlocking(copying);
    else yield* copying;
  }
  yield* meeting.onHost(staged);
  call.recvCounts = staged.recvCounts;
  const output = call.output;
  if (!output || onHost(output)) return;
  if (isBcast && isRoot) return;
  yield* stageOutput(output, staged.output!, counter);
}
