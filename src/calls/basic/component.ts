import { evenCounts } from "../../core/counts.ts";
import type { Steps } from "../../runtime/steps.ts";
import type { Call, Collectives } from "../call.ts";
import type { Channel } from "../channel.ts";
import * as op from "../operations.ts";
import * as move from "./movement.ts";
import { Peers } from "./peers.ts";
import { reduce } from "./reduction.ts";

/**
 * Collectives over any channel's messages, for what a back end cannot do itself: long reductions by
 * a user's operation, and under libmpi those that it would get wrong or whose counts it cannot hold.
 * Every rank knows the length of its result.
 */
export class BasicCollectives implements Collectives {
  readonly #channel: Channel;
  #calls = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  start(call: Call): void {
    call.follow(this.#steps(call, this.#calls++));
  }

  *#steps(call: Call, serial: number): Steps {
    using peers = new Peers(this.#channel, call, serial);
    peers.protectInput(call, peers.rank);
    const { operation, type, input, output, root } = call, { size } = peers;
    if (operation.folds) return yield* reduce(peers, call);
    const counts = call.recvCounts ?? new Array<number>(size).fill(call.inputLength);
    switch (operation) {
      case op.BCAST:
        return yield* move.bcast(peers, output!, root);
      case op.GATHER:
        return yield* move.gather(peers, input!, output, counts, root);
      case op.ALLGATHER:
      case op.ALLGATHERV:
        return yield* move.allgather(peers, type, input!, output!, counts);
      case op.ALLTOALL:
        return yield* move.alltoall(peers, input!, output!);
      case op.SCATTER:
        return yield* move.scatter(peers, input, evenCounts(call.inputLength, size), output!, root);
    }
    throw new TypeError(`Cannot make ${call.describe()} out of messages: there is no algorithm`);
  }
}
