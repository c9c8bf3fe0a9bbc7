import type { Located } from "../../core/buffers.ts";
import { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import type { StagingCounter } from "../../cuda/staging.ts";
import { failJob } from "../../runtime/job.ts";
import { runBlocking, type Steps } from "../../runtime/steps.ts";
import { complete } from "../../runtime/wait.ts";
import type { Call, Collectives } from "../call.ts";
import type { Channel } from "../channel.ts";
import { CollectiveOrder } from "../order.ts";
import { tryDirect } from "./direct.ts";
import { hostNotes, Meeting, signAs } from "./meeting.ts";
import { canStayOnDevice, type CudaCall, touchesDevice } from "./plan.ts";
import { runStaged } from "./staged.ts";

/** Collectives on any mix of host and device buffers, around those for host memory. */
export class AcceleratorCollectives implements Collectives<Located> {
  readonly #channel: Channel;
  readonly #counter: StagingCounter;
  readonly #next: Collectives;
  readonly #order = new CollectiveOrder();
  #hostNotes: Call | undefined;

  constructor(channel: Channel, counter: StagingCounter, next: Collectives) {
    this.#channel = channel;
    this.#counter = counter;
    this.#next = next;
  }

  start(call: CudaCall): void {
    // An output that has yet to be made may be on the device.
    if (this.#order.isOpen && !touchesDevice(call) && !(call.caller && !call.output)) {
      if (!this.#agrees(call)) return this.#next.start(call as Call);
      if (call.blocking && call.inputLength > 0) {
        this.#announceHost(call);
        return this.#next.start(call as Call);
      }
    }
    if (!call.blocking) return call.follow(this.#steps(call));
    try {
      if (!(this.#order.isOpen && this.#next.runOnDevice?.(call))) runBlocking(this.#steps(call));
    } catch (error) {
      // The other ranks cannot finish a call that this one has left.
      throw failJob(error);
    }
    call.finish();
  }

  /** Whether the ranks agree on a path first. It depends only on what they have in common. */
  #agrees({ operation, length, reduction, isOwn }: CudaCall): boolean {
    return this.#channel.sharesDevices && operation.carriesData && length !== 0 && !isOwn &&
      !reduction?.combine;
  }

  /** A meeting for a call that needs nothing else of one. Through `#steps` it would take 3 µs. */
  #announceHost(call: CudaCall): void {
    const notes = this.#hostNotes ?? hostNotes(true);
    // Notes that have failed cannot be used again.
    this.#hostNotes = undefined;
    this.#next.start(signAs(notes, call));
    if (!notes.done || notes.failed) complete(notes);
    notes.clear();
    this.#hostNotes = notes;
  }

  *#steps(call: CudaCall): Steps {
    using turn = this.#order.takeTurn();
    using meeting = new Meeting(this.#channel, call, this.#next, turn);
    let failed = true;
    try {
      if (turn.begun) yield turn.begun;
      yield* this.#takeBestPath(meeting, call);
      failed = false;
    } finally {
      // The collector would free it too, but feels no pressure from device memory.
      if (failed && call.output instanceof CudaBuffer) call.output.allocation?.[Symbol.dispose]();
    }
  }

  *#takeBestPath(meeting: Meeting, call: CudaCall): Steps {
    if (this.#agrees(call)) {
      if (!canStayOnDevice(call, meeting.size)) yield* meeting.announceHost();
      else if (yield* tryDirect(meeting, call, this.#counter)) return;
    }
    yield* runStaged(meeting, call, this.#counter);
  }
}
