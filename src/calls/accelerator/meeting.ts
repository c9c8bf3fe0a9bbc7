// How the ranks of one call compare notes, and reach the components for host memory.

import type { Located } from "../../core/buffers.ts";
import { FLOAT64 } from "../../core/element_types.ts";
import type { Steps } from "../../runtime/steps.ts";
import { Call, type Collectives } from "../call.ts";
import type { Channel } from "../channel.ts";
import { ALLGATHERV, ALLTOALL, BARRIER, GATHERV, type Operation } from "../operations.ts";
import type { Turn } from "../order.ts";
import { Scratch } from "../scratch.ts";
import { NONE } from "../signature.ts";

const NO_NUMBERS = new Float64Array(0);

/** A short call of the library's own. */
function notesOf(blocking: boolean, operation: Operation, input: Float64Array): Call {
  const notes = new Call(operation, blocking, FLOAT64, NONE);
  notes.input = input;
  notes.inputLength = input.length;
  return notes;
}

/**
 * The announcement of a rank that needs the host: an empty one. That settles the path, so the rank
 * gives it as to a gather's root, and does not wait for the others'.
 */
export function hostNotes(blocking: boolean): Call {
  return notesOf(blocking, GATHERV, NO_NUMBERS);
}

/** Puts notes under the signature of the call that they are about. */
export function signAs(notes: Call, { word, length, detail }: Call<Located>): Call {
  notes.word = word;
  notes.length = length;
  // A rank that passed a scalar is not here, and must not take these numbers for operands.
  notes.detail = detail ^ 1;
  return notes;
}

export class Meeting extends Scratch {
  readonly rank: number;
  readonly size: number;
  readonly blocking: boolean;
  readonly channel: Channel;
  readonly #call: Call<Located>;
  readonly #next: Collectives;
  readonly #turn: Turn;

  constructor(channel: Channel, call: Call<Located>, next: Collectives, turn: Turn) {
    super();
    this.rank = channel.rank;
    this.size = channel.size;
    this.blocking = call.blocking;
    this.channel = channel;
    this.#call = call;
    this.#next = next;
    this.#turn = turn;
  }

  /** Every rank's few numbers, in rank order, or undefined if a rank needs the host. */
  *announce(values: Float64Array): Steps<Float64Array | undefined> {
    const notes = notesOf(this.blocking, ALLGATHERV, values);
    notes.staysShort = true;
    const all = yield* this.#exchange(notes, this.size * values.length);
    return notes.recvCounts!.includes(0) ? undefined : all;
  }

  *announceHost(): Steps {
    yield* this.#exchange(hostNotes(this.blocking), 0);
  }

  /** Gives each rank its equal share of `values`. */
  alltoall(values: Float64Array): Steps<Float64Array> {
    return this.#exchange(notesOf(this.blocking, ALLTOALL, values), values.length);
  }

  *barrier(): Steps {
    yield* this.#exchange(notesOf(this.blocking, BARRIER, NO_NUMBERS), 0);
  }

  /** Runs notes under this call's signature, which only ranks that share a process do. */
  *#exchange(notes: Call, results: number): Steps<Float64Array> {
    const output = notes.output = results === 0 ? NO_NUMBERS : new Float64Array(results);
    yield* this.#run(signAs(notes, this.#call), false);
    return output;
  }

  /** Has the other components make a call, just as a rank without an accelerator does. */
  onHost(call: Call): Steps {
    return this.#run(call, true);
  }

  *#run(call: Call, isLast: boolean): Steps {
    try {
      this.#next.start(call);
      if (isLast) this.#turn.pass();
      yield call;
    } finally {
      call.reject(this.#call.value);
    }
  }
}
