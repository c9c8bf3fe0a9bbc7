import * as op from "../../core/signature.ts";
import { type Steps, StepsTask } from "../../runtime/progress.ts";
import { complete } from "../../runtime/wait.ts";
import type { Channel } from "../channel.ts";
import type { Call, Collectives } from "../call.ts";
import * as move from "./movement.ts";
import { Peers } from "./peers.ts";
import { reduce } from "./reduction.ts";
import * as varying from "./varying.ts";

/** Every collective, over any channel's messages. */
export class BasicCollectives implements Collectives {
  readonly #channel: Channel;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  run(call: Call): void {
    complete(new StepsTask(this.steps(call), call));
  }

  *steps(call: Call): Steps {
    using peers = new Peers(this.#channel, call);
    switch (call.operation) {
      case op.GATHERV:
        return yield* varying.gatherv(peers, call);
      case op.ALLGATHERV:
        return yield* varying.allgatherv(peers, call);
      case op.ALLTOALLV:
        return yield* varying.alltoallv(peers, call);
    }
    peers.protectInput(call, peers.rank);
    const { type, input, output, root } = call;
    const equalCounts = () => new Array<number>(peers.size).fill(input!.length);
    switch (call.operation) {
      case op.BARRIER:
        return yield* move.barrier(peers);
      case op.BCAST:
        return yield* move.bcast(peers, output!, root);
      case op.GATHER:
        return yield* move.gather(peers, input!, output, equalCounts(), root);
      case op.ALLGATHER:
        return yield* move.allgather(peers, type, input!, output!, equalCounts());
      case op.ALLTOALL:
        return yield* move.alltoall(peers, type, input!, output!);
      case op.SCATTER:
      case op.SCATTERV:
        call.output = yield* move.scatter(peers, type, input, call.sendCounts, output, root);
        return;
      default:
        return yield* reduce(peers, call);
    }
  }
}
