// How the ranks of one call compare notes, and reach the components for host memory. Blocking
// calls use the board where there is one, which saves microseconds that a fast device would show.

import { FLOAT64 } from "../../core/element_types.ts";
import type { Signature } from "../../core/signature.ts";
import { heap } from "../../runtime/heap.ts";
import type { Steps } from "../../runtime/progress.ts";
import type { Channel } from "../channel.ts";
import { type Board, payloadOffset } from "../../backends/threads/board.ts";
import { ThreadsChannel } from "../../backends/threads/channel.ts";
import { allgatherNumbers, alltoall, barrier } from "../basic/movement.ts";
import { Peers } from "../basic/peers.ts";
import type { Call, Collectives } from "../call.ts";

export class Meeting extends Peers {
  readonly blocking: boolean;
  readonly #next: Collectives;
  readonly #board: Board | undefined;

  constructor(channel: Channel, call: Signature, next: Collectives, blocking: boolean) {
    super(channel, call);
    this.blocking = blocking;
    this.#next = next;
    this.#board = blocking && channel instanceof ThreadsChannel ? channel.board : undefined;
  }

  /** Every rank's few numbers, in rank order. */
  *allgather(values: Float64Array): Steps<Float64Array> {
    const board = this.#board;
    if (!board) return (yield* allgatherNumbers(this, FLOAT64, values)) as Float64Array;
    const slot = board.begin(), payload = payloadOffset(values.byteLength);
    heap.doubles.set(values, slot + payload >> 3);
    // A rank that passed a scalar is not here, and must not take these numbers for operands.
    const { word, length, detail, index } = this.call;
    board.post(slot, { word, length, detail: detail ^ 1, index });
    board.waitForAll();
    const all = new Float64Array(this.size * values.length);
    for (let peer = 0, to = 0; peer < this.size; peer++) {
      const from = board.slotOf(peer) + payload >> 3;
      for (let i = 0; i < values.length; i++) all[to++] = heap.doubles[from + i]!;
    }
    return all;
  }

  /** Gives each rank its equal share of `values`. */
  *alltoall(values: Float64Array): Steps<Float64Array> {
    const received = new Float64Array(values.length);
    yield* alltoall(this, FLOAT64, values, received);
    return received;
  }

  *barrier(): Steps {
    if (this.#board) this.#board.barrier(this.call);
    else yield* barrier(this);
  }

  /** Has the other components make a call, just as a rank without an accelerator does. */
  *onHost(call: Call): Steps {
    if (this.blocking) this.#next.run(call);
    else yield* this.#next.steps(call);
  }
}
