import type { Located } from "../../core/buffers.ts";
import { CudaBuffer } from "../../cuda/cuda_buffer.ts";
import type { StagingCounter } from "../../cuda/staging.ts";
import { failJob } from "../../runtime/job.ts";
import { runBlocking, type Steps } from "../../runtime/steps.ts";
import { complete } from "../../runtime/wait.ts";
import type { Call, Collectives } from "../call.ts";
import type { Channel } from "../channel.ts";
import { ALLGATHER } from "../operations.ts";
import { CollectiveOrder } from "../order.ts";
import { tryDirect } from "./direct.ts";
import { Meeting, notesOf, signAs } from "./meeting.ts";
import { announceHost, canStayOnDevice, type CudaCall, NUMBERS, touchesDevice } from "./plan.ts";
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
    if (this.#order.isOpen && this.#passesThrough(call)) return this.#next.start(call as Call);
    if (!call.blocking) return call.follow(this.#steps(call));
    try {
      if (this.#order.isOpen && this.#isPlainlyOnHost(call)) {
        this.#announceHost(call);
        return this.#next.start(call as Call);
      }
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

  #isPlainlyOnHost(call: CudaCall): boolean {
    return call.inputLength > 0 && !touchesDevice(call) && !(call.caller && !call.output);
  }

  /** A meeting for a call that needs nothing else of one. Through `#steps` it would take 3 µs. */
  #announceHost(call: CudaCall): void {
    const notes = this.#hostNotes ??= notesOf(
      true,
      ALLGATHER,
      announceHost(),
      NUMBERS * this.#channel.size,
    );
    const { input, output } = notes;
    this.#next.start(signAs(notes, call));
    complete(notes);
    notes.clear();
    notes.input = input;
    notes.output = output;
  }

  #passesThrough(call: CudaCall): boolean {
    // An output that has yet to be made may be on the device.
    return !this.#agrees(call) && !touchesDevice(call) && !(call.caller && !call.output);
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
      if (!canStayOnDevice(call, meeting.size)) yield* meeting.allgather(announceHost());
      else if (yield* tryDirect(meeting, call, this.#counter)) return;
    }
    yield* runStaged(meeting, call, this.#counter);
  }
}
