// Point-to-point steps. Each may use two tags for every rank, from `firstTag` on.
import type { Communicator } from "../../mod.ts";
import type { Context } from "../conformance/context.ts";
import { expect, expectElements, expectEqual, labelled } from "../conformance/expect.ts";
import { randomValue } from "../conformance/objects.ts";
import { range, sample } from "../conformance/oracle.ts";
import { Random } from "../support/random.ts";
import type { PendingRequests } from "./pending.ts";

const NEVER_WAITS_BYTES = 4096;

const contentsOf = ({ isObject, type, length, seed }) =>
  isObject
    ? [randomValue(new Random(seed)), sample(type, length, [seed], "", true)]
    : sample(type, length, [seed]);

function startSend(ctx: Context, comm: Communicator, message, pending: PendingRequests) {
  const { dest, tag, isObject } = message, contents = contentsOf(message);
  if (isObject) return pending.add(comm.objects.isend(contents, dest, { tag }), message);
  const input = ctx.buffer(contents);
  if (contents.byteLength <= NEVER_WAITS_BYTES && ctx.own.chance()) {
    return comm.send(input.data, dest, { tag });
  }
  pending.add(comm.isend(input.data, dest, { tag }), message, () => input.expect());
}

/** The arguments of a receive for `message`, less its options, and the check of its result. */
function prepareReceive(ctx: Context, message) {
  const { source, tag, isObject, type, length } = message;
  const isNew = isObject || (ctx.takesArrays && ctx.own.chance(0.3));
  const target = isNew ? undefined : ctx.target(type, length + ctx.own.pick([0, 0, 1, 700]));
  return {
    args: isObject ? [] : [target?.data ?? type],
    verify(received) {
      const contents = contentsOf(message);
      expectEqual([received.source, received.tag], [source, tag]);
      if (isObject) return expectEqual(received.data, contents);
      expectElements(received.data, contents, "the message");
      target?.expect(contents);
    },
  };
}

/** Receives in any order. The model: a receive takes the oldest message left that it matches. */
function startReceives(ctx: Context, comm: Communicator, incoming, pending, mayBlock: boolean) {
  while (incoming.length > 0) {
    const { source, tag } = ctx.own.pick(incoming);
    // A tag has one sender, so timing decides nothing.
    const filter = ctx.own.pick([{ source, tag }, { source }, { tag }]);
    const matches = (message) => Object.keys(filter).every((key) => message[key] === filter[key]);
    const [message] = incoming.splice(incoming.findIndex(matches), 1);
    const { args, verify } = prepareReceive(ctx, message);
    const verbs = message.isObject ? comm.objects : comm;
    if (mayBlock && ctx.own.chance(0.2)) verify(verbs.recv(...args, filter));
    else pending.add(verbs.irecv(...args, filter), message, verify);
  }
}

/** Buffers and objects between random pairs of ranks. Most of their requests are left pending. */
export function startBurst(
  ctx: Context,
  comm: Communicator,
  firstTag: number,
  pending: PendingRequests,
  drawShape: () => object,
) {
  const random = ctx.shared, anyRank = () => random.int(0, comm.size - 1);
  const hub = random.chance(0.3) ? anyRank() : undefined;
  const messages = range(1 + random.logInt(24)).map(() => {
    const source = anyRank(), tag = firstTag + 2 * source + random.int(0, 1);
    const [isObject, seed] = [random.chance(0.2), random.uint32()];
    return { source, dest: hub ?? anyRank(), tag, isObject, seed, ...drawShape() };
  });
  const incoming = messages.filter(({ dest }) => dest === comm.rank);
  return labelled("a burst of messages", () => {
    if (ctx.own.chance()) startReceives(ctx, comm, incoming, pending, false);
    for (const message of messages) {
      if (message.source === comm.rank) startSend(ctx, comm, message, pending);
    }
    startReceives(ctx, comm, incoming, pending, true);
  });
}

/** A sendrecv round the ring whose target overlaps its data. */
export function shiftInPlace(ctx: Context, comm: Communicator, tag: number, { type, length }) {
  const { rank, size } = comm, seed = ctx.shared.uint32(), source = (rank + size - 1) % size;
  return labelled({ name: "sendrecv", type, length, seed }, () => {
    const { data, into, expectResult } = ctx.overlapping(
      sample(type, length, [seed, rank]),
      length,
    );
    comm.sendrecv(data, (rank + 1) % size, into, { source, tag });
    expectResult(sample(type, length, [seed, source]));
  });
}

/** MPICH 4.0 leaks the datatype of a cancelled receive and says so, so this is left to threads. */
export function cancelReceive(ctx: Context, comm: Communicator, tag: number) {
  if (!ctx.onThreads) return;
  expectEqual(comm.iprobe({ tag }), undefined);
  expect(comm.irecv(ctx.ints(0), { tag }).cancel(), "a receive that nothing matches stays posted");
}
