import { MpiRequest, PROC_NULL } from "../../mod.ts";
import type { Context } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { receiveInts } from "./messages.ts";
import { range, sample, TYPES } from "./oracle.ts";
import { Random } from "../support/random.ts";

const PRIMITIVES = [
  ...[undefined, null, true, false, 0, -0, 1, -1, 255, 2 ** 31, -(2 ** 31) - 1, 2 ** 53, 0.1],
  ...[NaN, Infinity, -Infinity, 5e-324, 0n, -1n, 2n ** 63n, -(7n ** 90n)],
  ...["", "plain", "naïve", "日本語", "😀", "lone \ud800 surrogate", "nul \0", "\ufeffmark"],
];

/** Any value of the kinds that objects must carry. */
export function randomValue(random: Random, depth = 3): unknown {
  const items = () => range(random.int(0, 4)).map(() => randomValue(random, depth - 1));
  const leaves = [
    () => random.pick(PRIMITIVES),
    () => random.pick(PRIMITIVES),
    () => random.pick(["x", "é", "語"]).repeat(random.logInt(5000)),
    () => new Date(random.uint32() * 1000),
    () => sample(random.pick(TYPES), random.logInt(300), [random.uint32()], "", true),
  ];
  const containers = [
    items,
    () => new Set(items()),
    () => new Map(items().map((item, i) => [i % 2 ? `key${i}` : i, item])),
    () => Object.fromEntries(items().map((item, i) => [["a", "1", "", "ключ"][i], item])),
  ];
  return random.pick(depth > 0 && random.chance(0.7) ? containers : leaves)();
}

/** Sends a value to the next rank and returns the one from the previous. */
function passOn({ comm, next, previous }: Context, value: unknown) {
  const send = comm.objects.isend(value, next);
  const { data } = comm.objects.recv({ source: previous });
  send.wait();
  return data;
}

/** Makes one collective call on objects, chosen at random unless it is named. */
export function checkObjectCall(ctx: Context, { objects, rank, size }, name?: string) {
  const [seed, root] = [ctx.shared.uint32(), ctx.shared.int(0, size - 1)];
  const options = root ? { root } : undefined;
  const valueOf = (...ranks: number[]) => randomValue(new Random(seed, ...ranks));
  const each = (make) => range(size).map((r) => make(r));
  const atRoot = (value: unknown) => rank === root ? value : undefined;
  const nest = (left: unknown, right: unknown) => [left, right];
  const calls = {
    bcast: () => [objects.bcast(atRoot(valueOf(root)), options), valueOf(root)],
    gather: () => [objects.gather(valueOf(rank), options), atRoot(each(valueOf))],
    allgather: () => [objects.allgather(valueOf(rank)), each(valueOf)],
    scatter: () => [objects.scatter(atRoot(each(valueOf)), options), valueOf(rank)],
    alltoall:
      () => [objects.alltoall(each((r) => valueOf(rank, r))), each((r) => valueOf(r, rank))],
    reduce:
      () => [objects.reduce(valueOf(rank), nest, options), atRoot(each(valueOf).reduce(nest))],
    allreduce: () => [objects.allreduce(valueOf(rank), nest), each(valueOf).reduce(nest)],
  };
  name ??= ctx.shared.pick(Object.keys(calls));
  return labelled({ name: `objects.${name}`, root, seed }, () => expectEqual(...calls[name]()));
}

export const objectCases = {
  "objects carry every kind of value"(ctx: Context) {
    const values = [
      ...PRIMITIVES,
      PRIMITIVES,
      ...TYPES.map((type) => sample(type, 5, [1], "", true)),
      ...[[], {}, new Map(), new Set(), new Date(0), new Float64Array(0), { a: undefined }],
      new Map([[{ key: 1 }, new Set([[1n]])]]),
      JSON.parse('{"__proto__": {"polluted": true}, "toJSON": 1, "constructor": 2}'),
      ...range(ctx.byDepth(10, 100, 1000)).map(() => randomValue(ctx.shared)),
    ];
    for (const value of values) expectEqual(passOn(ctx, value), value);
    expect(Number.isNaN(passOn(ctx, new Date(NaN)).getTime()));
  },

  "objects carry errors"(ctx: Context) {
    for (const type of [Error, TypeError, RangeError]) {
      const sent = new type("it broke", { cause: { step: 3 } });
      const error = passOn(ctx, { sent }).sent;
      expect(error instanceof type);
      expectEqual([error.name, error.message, error.cause], [type.name, "it broke", { step: 3 }]);
      expect(error.stack.includes("objects.ts"), "the stack is lost");
    }
  },

  "objects carry cycles and repeated references"(ctx: Context) {
    const leaf = { n: 1 };
    const graph = { leaves: [leaf, leaf], all: new Map() };
    graph.all.set("graph", graph);
    const copy = passOn(ctx, graph);
    expect(copy.leaves[0] === copy.leaves[1] && copy.all.get("graph") === copy);
  },

  "large objects"(ctx: Context) {
    for (const bytes of ctx.byDepth([70_000], [4000, 4200, 70_000, 600_000], [4200, 5e6])) {
      const length = ctx.lengthUpTo(Uint8Array, bytes);
      const value = { text: "é".repeat(length >> 2), array: sample(Int16Array, length >> 2, [1]) };
      expectEqual(passOn(ctx, value), value);
      expectEqual(ctx.comm.objects.bcast(ctx.rank ? undefined : value), value);
      expectEqual(ctx.comm.objects.allgather(ctx.rank ? null : value)[0], value);
    }
  },

  "objects are always copied"(ctx: Context) {
    const { comm: { objects }, rank } = ctx;
    const value = { list: [1], array: Int32Array.of(1) };
    const send = objects.isend(value, rank);
    const copies = [
      objects.allgather(value)[rank],
      objects.alltoall(ctx.ranks.map(() => value))[rank],
      objects.scatter(ctx.ranks.map(() => value)),
      objects.gather(value)?.[0] ?? structuredClone(value),
    ];
    value.list[0] = value.array[0] = 2;
    copies.push(objects.recv().data);
    send.wait();
    for (const copy of copies) expectEqual(copy, { list: [1], array: Int32Array.of(1) });
  },

  "a view in an object sends only its own bytes"(ctx: Context) {
    const view = new Uint8Array(1 << 20).fill(7).subarray(501, 504).fill(1);
    ctx.comm.objects.send({ view }, ctx.next);
    expect(ctx.comm.probe().byteLength < 200, "the whole buffer has been sent");
    const { view: copy } = ctx.comm.objects.recv().data;
    expectElements(copy, view);
    expectEqual(copy.buffer.byteLength, 3);
  },

  "a value that cannot be carried whole is a TypeError"(ctx: Context) {
    const { comm: { objects }, next } = ctx;
    const refused = [
      ...[() => 1, Symbol("s"), new SharedArrayBuffer(4), new Blob(["x"])],
      ...[new URL("file:///x"), Promise.resolve(), new WeakMap(), ctx.comm],
    ];
    for (const bad of refused) {
      for (const value of [bad, { deep: [bad] }, new Map([[bad, 1]]), new Set([bad])]) {
        expectError(() => objects.send(value, next), TypeError);
        expectError(() => objects.isend(value, next), TypeError);
        expectError(() => objects.allgather(value), TypeError);
      }
    }
    expectEqual(passOn(ctx, "still usable"), "still usable");
  },

  "any other value arrives whole or is a TypeError, never silently changed"(ctx: Context) {
    const values = [
      new (class Point {
        x = 1;
      })(),
      new (class Stack extends Array {})(),
      ...[/a/gi, Uint8Array.of(1, 2).buffer, new DataView(new ArrayBuffer(8), 2, 3), Object(1)],
      Object.assign([], { 2: "after holes" }),
      Object.assign([1], { extra: true }),
      Object.assign(new Error("coded"), { code: "E42" }),
    ];
    for (const value of values) {
      let copy;
      try {
        copy = passOn(ctx, value);
      } catch (error) {
        if (error instanceof TypeError) continue;
        throw error;
      }
      expectEqual(copy, value);
    }
  },

  "objects and buffers share one tag space"(ctx: Context) {
    const { comm, rank, next, previous: source } = ctx;
    comm.objects.send("first", next);
    comm.send(ctx.ints(2), next);
    comm.objects.send(rank, next, { tag: 7 });
    expectEqual(comm.probe({ tag: 7 }).source, source);
    expectEqual(comm.objects.recv({ tag: 7 }), { data: source, source, tag: 7 });
    expectEqual(comm.objects.recv(), { data: "first", source, tag: 0 });
    expectEqual(receiveInts(ctx), [2]);
  },

  async "object requests can be waited for and awaited"(ctx: Context) {
    const { comm: { objects }, next, previous: source } = ctx;
    const long = "x".repeat(ctx.lengthUpTo(Uint8Array, 100_000));
    const receives = [objects.irecv({ tag: 2 }), objects.irecv({ source, tag: 1 })];
    const sends = [objects.isend(long, next, { tag: 1 }), objects.isend([2], next, { tag: 2 })];
    expectEqual(await receives[0], { data: [2], source, tag: 2 });
    expectEqual(receives[1].wait(), { data: long, source, tag: 1 });
    expectEqual(MpiRequest.waitAll(sends), [undefined, undefined]);
  },

  "objects.sendrecv passes values of any size round a ring"(ctx: Context) {
    const { comm: { objects }, rank, next, previous: source } = ctx;
    for (const length of [1, ctx.lengthUpTo(Uint8Array, 100_000)]) {
      const valueOf = (from: number) => ({ from, text: "x".repeat(length) });
      const got = objects.sendrecv(valueOf(rank), next, { source, sendTag: 3, recvTag: 3 });
      expectEqual(got, { data: valueOf(source), source, tag: 3 });
    }
    expectEqual(objects.sendrecv(1, PROC_NULL, { source: PROC_NULL }).data, undefined);
  },

  async "objects.map does each item once, and gives the root the results in order"(ctx: Context) {
    const { comm, rank, size } = ctx;
    for (const [length, chunk, text] of [[0], [1], [200], [23, 4], [9, undefined, 10_000]]) {
      const root = ctx.shared.int(0, size - 1), seed = ctx.shared.uint32();
      const items = range(length).map((
        i,
      ) => [randomValue(new Random(seed, i), 1), "x".repeat(text)]);
      let calls = 0, progress = 0;
      const work = (item, i) => (calls++, i % 2 ? Promise.resolve([i, item]) : [i, item]);
      const options = { root, chunk, onProgress: (done) => progress = done };
      const results = await comm.objects.map(rank === root ? items : undefined, work, options);
      expectEqual(results, rank === root ? items.map((item, i) => [i, item]) : undefined);
      expectEqual([comm.allreduce(calls, "sum"), progress], [length, rank === root ? length : 0]);
    }
  },

  async "objects.map rejects on every rank with the first item that throws"({ comm }: Context) {
    const work = (n: number) => n < 17 ? n : JSON.parse("{");
    const error = await comm.objects.map(range(100), work).catch((error) => error);
    expectEqual([error.code, error.index, error.cause.name], ["TASK_FAILED", 17, "SyntaxError"]);
  },

  "share cuts as scatterv does, and report refuses what it cannot carry"(ctx: Context) {
    const { comm } = ctx;
    for (const length of [0, 1, 10, 101]) {
      const all = Int32Array.from(range(length)), { start, end } = comm.share(length);
      expectEqual(comm.scatterv(ctx.buffer(all).data, Int32Array), all.slice(start, end));
      expectEqual(comm.share(length, comm.size - 1).end, length);
    }
    expectError(() => comm.share(1, comm.size), RangeError);
    comm.report({ step: 1 });
    expectError(() => comm.report({ callback() {} }), TypeError);
  },

  async "collectives on objects"(ctx: Context) {
    const names = ["bcast", "gather", "allgather", "scatter", "alltoall", "reduce", "allreduce"];
    for (const _ of range(ctx.byDepth(1, 6, 40))) {
      for (const name of names) await checkObjectCall(ctx, ctx.comm, name);
    }
  },
};
