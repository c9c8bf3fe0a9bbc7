// The calls of communicators, objects, halos and graphs, as the checker watches them.

import { COLLECTIVES } from "../calls/operations.ts";
import { Communicator, contextOf } from "../comm/communicator.ts";
import { NeighbourGraph } from "../comm/graph.ts";
import { GridHalo } from "../comm/halo.ts";
import { Objects } from "../comm/objects.ts";
import { Persistent } from "../comm/persistent.ts";
import { MpiError } from "../core/errors.ts";
import { rankState } from "../runtime/rank_state.ts";
import type { MpiRequest } from "../runtime/request.ts";
import { addUp } from "./council.ts";
import { isOpen } from "./obligations.ts";
import * as operands from "./operands.ts";
import type { Reader } from "./operands.ts";
import { siteOf, type Stack, stackAbove, Stacks } from "./sites.ts";
import { replaceMethod, type Verb, watchCall, watchMethods } from "./wrapping.ts";

/** Each call, and its nonblocking twin. */
function withTwins<Self>(
  readers: Record<string, Reader<Self>>,
  isRemembered = false,
): Record<string, Verb<Self>> {
  return Object.fromEntries(
    Object.entries(readers).flatMap(([name, operands]): [string, Verb<Self>][] => [
      [name, { operands, isRemembered }],
      [`i${name}`, { operands, givesRequest: true }],
    ]),
  );
}

/** What is known of a persistent request's latest start. */
interface Starts {
  readonly maker: string;
  readonly stacks: Stacks;
  stack?: Stack;
  request?: MpiRequest;
}

const startsOf = new WeakMap<object, Starts>();

/** Each start is watched as the `twin` call would be. It must be called before that is wrapped. */
function watchPersistent(maker: string, twin: "isend" | "irecv", reader: Reader): void {
  const begin = Communicator.prototype[twin], verb = { operands: reader, givesRequest: true };
  replaceMethod<Communicator>(Communicator.prototype, maker, (comm, invoke, args) => {
    // This checks the arguments, which are then fixed.
    invoke();
    const optionsAt = twin === "isend" ? 2 : 1;
    const fixed = args.map((arg, i) => i === optionsAt ? arg && { ...arg } : arg);
    const starts: Starts = { maker, stacks: new Stacks() }, name = `start of ${maker}`;
    const start = (given: readonly unknown[] = fixed) => Reflect.apply(begin, comm, given);
    const persistent = new Persistent(
      maker,
      () =>
        starts.request = watchCall(
          name,
          verb,
          comm,
          fixed,
          start,
          () => starts.stack,
        ) as MpiRequest,
    );
    startsOf.set(persistent, starts);
    return persistent;
  });
}

function watchStarts(): void {
  replaceMethod<object>(Persistent.prototype, "start", (persistent, invoke, args, method) => {
    const starts = startsOf.get(persistent)!, { rank } = rankState;
    if (starts.request && isOpen(starts.request)) {
      const what = `the request from ${starts.maker} that rank ${rank} started${
        siteOf(starts.stack)
      }`;
      const message = `Cannot start${
        siteOf(stackAbove(method))
      }: ${what} is still active; wait for what that start returned`;
      throw new MpiError("MISUSE", message, { rank });
    }
    starts.stack = starts.stacks.take(method, args);
    return invoke();
  });
}

export function watchMessages(): void {
  const { sending, receiving, transforming, swappingParts, read } = operands;
  watchPersistent("sendInit", "isend", sending);
  watchPersistent("recvInit", "irecv", receiving);
  watchStarts();
  replaceMethod(Communicator.prototype, "subset", (_comm, invoke) => {
    const subset = invoke() as Communicator;
    // Its ranks have met, but through no gate, so their clocks have not.
    addUp(contextOf(subset), 0);
    return subset;
  });
  const collectives = COLLECTIVES.map((row) => [row.name, operands.collective(row)] as const);
  watchMethods<Communicator>(Communicator.prototype, "", {
    ...withTwins({ send: sending, ssend: sending }, true),
    ...withTwins({ recv: receiving, alltoallw: swappingParts }),
    ...withTwins(Object.fromEntries(collectives)),
    sendrecv: { operands: operands.sendingAndReceiving, isRemembered: true },
    exactSum: { operands: (args) => read(args, 0) },
    exactDot: { operands: (args) => [...read(args, 0), ...read(args, 1)] },
    exchange: { operands: transforming(2) },
    sort: { operands: (args) => read(args, 0) },
  });
  watchMethods(Objects.prototype, "objects.", {
    send: { operands: operands.sendingObjectNow, isRemembered: true },
    isend: { operands: operands.sendingObject, givesRequest: true },
    irecv: { operands: operands.receivingObject, givesRequest: true },
    sendrecv: { operands: operands.sendingObjectNow, isRemembered: true },
  });
  watchMethods(GridHalo.prototype, "halo.", withTwins({ exchange: operands.exchangingGhosts }));
  watchMethods(
    NeighbourGraph.prototype,
    "graph.",
    withTwins({
      allgather: transforming(1),
      alltoall: transforming(1),
      alltoallv: transforming(2),
      alltoallw: swappingParts,
    }, true),
  );
}
