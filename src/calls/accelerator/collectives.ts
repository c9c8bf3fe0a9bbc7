import { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import { runBlocking, type StagingCounter } from "../../cuda/staging.ts";
import type { Located } from "../../core/buffers.ts";
import { BARRIER } from "../../core/signature.ts";
import { failJob } from "../../runtime/job.ts";
import type { Steps } from "../../runtime/progress.ts";
import type { Channel } from "../channel.ts";
import type { Call, Collectives } from "../call.ts";
import { tryDirect } from "./direct.ts";
import { Meeting } from "./meeting.ts";
import { announceHost, canStayOnDevice, type CudaCall, touchesDevice } from "./plan.ts";
import { runStaged } from "./staged.ts";

/** Collectives on any mix of host and device buffers, around those for host memory. */
export class AcceleratorCollectives implements Collectives<Located> {
  readonly #channel: Channel;
  readonly #counter: StagingCounter;
  readonly #next: Collectives;

  constructor(channel: Channel, counter: StagingCounter, next: Collectives) {
    this.#channel = channel;
    this.#counter = counter;
    this.#next = next;
  }

  run(call: CudaCall): void {
    if (this.#passesThrough(call)) return this.#next.run(call as Call);
    try {
      if (this.#next.runOnDevice?.(call)) return;
      runBlocking(this.#steps(call, true));
    } catch (error) {
      // The other ranks cannot finish a call that this one has left.
      throw failJob(error);
    }
  }

  steps(call: CudaCall): Steps {
    return this.#passesThrough(call) ? this.#next.steps(call as Call) : this.#steps(call, false);
  }

  /** Whether the ranks agree on a path first. It depends only on what they have in common. */
  #agrees({ operation, length, reduction }: CudaCall): boolean {
    return this.#channel.sharesDevices && operation !== BARRIER && length !== 0 &&
      !reduction?.combine;
  }

  #passesThrough(call: CudaCall): boolean {
    // `allocate` may yet give an `into` that is on the device.
    return !this.#agrees(call) && !touchesDevice(call) && !call.allocate;
  }

  *#steps(call: CudaCall, blocking: boolean): Steps {
    using meeting = new Meeting(this.#channel, call, this.#next, blocking);
    let failed = true;
    try {
      yield* this.#takeBestPath(meeting, call);
      failed = false;
    } finally {
      // The collector would free it too, but feels no pressure from device memory.
      if (failed && call.output instanceof CudaBuffer) call.output.allocation?.[Symbol.dispose]();
    }
  }

  *#takeBestPath(meeting: Meeting, call: CudaCall): Steps {
    if (this.#agrees(call)) {
      if (!canStayOnDevice(call, meeting.size)) yield* meeting.allgather(announceHost());
      else if (yield* tryDirect(meeting, call, this.#counter)) return;
    }
    yield* runStaged(meeting, call, this.#counter);
  }
}
