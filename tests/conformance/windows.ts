import { PROC_NULL, Region } from "../../mod.ts";
import { Random } from "../support/random.ts";
import { type Context, pause } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { builtinOps, fold, range, sample, sum, TYPES } from "./oracle.ts";
import { TestPart } from "./random_regions.ts";

const elementOf = (type, value: number) => type.name.startsWith("Big") ? BigInt(value) : value;
const windowOf = (ctx: Context, type, length: number, isShared = false) =>
  ctx.comm[isShared ? "allocShared" : "allocWindow"](type, length, { info: ctx.info });
/** Ranks on several hosts cannot share memory. */
function isOneHost({ comm }: Context): boolean {
  using host = comm.splitShared();
  return host.size === comm.size;
}

/** The calls that a rank makes on the next one's part. That rank can draw them too. */
function randomCalls(ctx: Context, type, length: number, origin: number, seed: number) {
  const random = new Random(seed, origin), ops = [...builtinOps(type), "replace"];
  return range(ctx.byDepth(12, 40, 300)).map((step) => {
    const call = random.pick(["put", "get", "iget", "accumulate", "fetchAndOp", "compareExchange"]);
    const isScalar = call === "fetchAndOp" || call === "compareExchange";
    const count = isScalar ? 1 : Math.min(length, random.logInt(length)), op = random.pick(ops);
    const offset = random.int(0, random.chance(0.5) ? length - count : Math.min(3, length - count));
    const values = sample(type, count, [seed, origin, step], op);
    return { call, op, offset, values, hits: random.chance(0.5) };
  });
}

/** Applies a call to a plain array, and returns the elements as they were. */
function applyToModel(model, { call, op, offset, values, hits }) {
  const before = model.slice(offset, offset + values.length);
  if (call === "put" || (call === "compareExchange" && hits)) model.set(values, offset);
  if (call === "accumulate" || call === "fetchAndOp") {
    model.set(op === "replace" ? values : fold(op, [before, values]), offset);
  }
  return before;
}

function makeCall(ctx: Context, win, { call, op, offset, values, hits }, before): void {
  const type = values.constructor;
  if (call === "put") win.put(new TestPart(ctx, values).part, ctx.next, offset);
  else if (call === "accumulate") {
    win.accumulate(new TestPart(ctx, values).part, op, ctx.next, offset);
  } else if (call === "fetchAndOp") {
    expectElements(type.of(win.fetchAndOp(values[0], op, ctx.next, offset)), before);
  } else if (call === "compareExchange") {
    const expected = hits ? before[0] : elementOf(type, before[0] == 1 ? 2 : 1);
    expectElements(type.of(win.compareExchange(expected, values[0], ctx.next, offset)), before);
  } else {
    const into = TestPart.target(ctx, type, values.length);
    const result = win[call](into.part, ctx.next, offset);
    expect((call === "iget" ? result.wait() : result) === into.part);
    into.expect(before);
  }
}

export const windowCases = {
  async "a window's calls apply in order, on every type, as they do to an array"(ctx: Context) {
    const mayShare = isOneHost(ctx);
    for (const type of TYPES) {
      const seed = ctx.shared.uint32(), isShared = mayShare && ctx.shared.chance(0.3);
      const longest = ctx.lengthUpTo(type, ctx.shared.pick([200, ctx.byDepth(20_000, 4e4, 6e5)]));
      const lengths = ctx.ranks.map(() => ctx.shared.int(longest >> 1, longest));
      using win = windowOf(ctx, type, lengths[ctx.rank], isShared);
      expectElements(win.local, new type(lengths[ctx.rank]), "a new part");
      win.fence();
      const next = new type(lengths[ctx.next]), own = new type(lengths[ctx.rank]);
      for (const call of randomCalls(ctx, type, next.length, ctx.rank, seed)) {
        const before = applyToModel(next, call), label = { type, ...call, values: before.length };
        await labelled(label, () => makeCall(ctx, win, call, before));
      }
      for (const call of randomCalls(ctx, type, own.length, ctx.previous, seed)) {
        applyToModel(own, call);
      }
      win.fence();
      expectElements(win.local, own, "the part");
      ctx.release();
    }
  },

  "atomic calls of all kinds lose no update, on every type"(ctx: Context) {
    // Each rank adds 3 a round, and the total must be exact in 8 bits and in Float16.
    const rounds = Math.floor(40 / ctx.size), length = 300;
    for (const type of TYPES) {
      const [zero, one] = [0, 1].map((value) => elementOf(type, value));
      using win = windowOf(ctx, type, ctx.rank === 0 ? length : 0);
      const ones = ctx.buffer(new type(length).fill(one)).data;
      for (const _ of range(rounds)) {
        win.accumulate(ones, "sum", 0);
        let seen = win.fetchAndOp(one, "sum", 0, 7);
        for (let old; seen !== old;) seen = win.compareExchange(old = seen, old + one, 0, 7);
        win.fetchAndOp(zero, "max", 0, 7);
      }
      win.fence();
      const expected = new type(length).fill(elementOf(type, rounds * ctx.size));
      expected[7] = elementOf(type, 3 * rounds * ctx.size);
      if (ctx.rank === 0) expectElements(win.local, expected);
    }
  },

  "an exclusive lock keeps others out, and shared ones see whole records"(ctx: Context) {
    const rounds = ctx.byDepth(12, 100, 2000), record = ctx.buffer(new Int32Array(2)).data;
    const read = (rank: number) => {
      win.get(record, rank);
      return [...ArrayBuffer.isView(record) ? record : record.toArray()];
    };
    using win = windowOf(ctx, Int32Array, 2);
    for (const round of range(rounds)) {
      const rank = round % ctx.size;
      {
        using _lock = win.lock(rank);
        const [count] = read(rank);
        for (const offset of [0, 1]) win.put(ctx.ints(count + 1), rank, offset);
      }
      using _shared = win.lock(rank, { shared: true });
      using _again = win.lock(rank, { shared: true });
      const [first, second] = read(rank);
      expectEqual(first, second);
    }
    win.fence();
    expectEqual(ctx.comm.allreduce(win.local[1], "sum"), rounds * ctx.size);
    // Every rank is inside at once.
    using _all = win.lock(0, { shared: true });
    ctx.comm.barrier();
  },

  "a flush and a message publish a put"(ctx: Context) {
    using win = windowOf(ctx, Int32Array, 5);
    for (const round of range(5)) {
      win.put(ctx.ints(round + 1), ctx.next, round);
      win.flush(round % 2 ? ctx.next : undefined);
      ctx.comm.objects.sendrecv(round, ctx.next, { source: ctx.previous });
      expectEqual(win.local[round], round + 1);
    }
  },

  "a rank that keeps looking at a window still serves the others"(ctx: Context) {
    if (ctx.size === 1) return;
    using win = windowOf(ctx, Int32Array, 2);
    const { data } = ctx.buffer(new Uint8Array(1000));
    if (ctx.rank === 0) {
      for (const _ of range(200)) ctx.comm.send(data, 1);
      while (win.fetchAndOp(0, "sum", 0) === 0);
      while (win.local[1] === 0) win.flush();
    } else if (ctx.rank === 1) {
      pause(20);
      for (const _ of range(200)) ctx.comm.recv(data, { source: 0 });
      for (const offset of [0, 1]) win.fetchAndOp(1, "sum", 0, offset);
    }
    win.fence();
    expectEqual([...win.local], ctx.rank === 0 ? [1, 1] : [0, 0]);
  },

  "on threads a window needs no help from its owner"(ctx: Context) {
    if (!ctx.onThreads || ctx.size === 1) return;
    const done = ctx.flag();
    using win = windowOf(ctx, Int32Array, 2);
    if (ctx.rank === 1) {
      using _lock = win.lock(0);
      win.put(ctx.ints(4), 0);
      win.accumulate(ctx.ints(1, 2), "sum", 0);
      win.flush();
      done.raise();
    }
    if (ctx.rank === 0) done.wait("rank 1 needed rank 0");
    win.fence();
    if (ctx.rank === 0) expectEqual([...win.local], [5, 2]);
  },

  "a window's own elements may be a call's buffer"(ctx: Context) {
    if (!ctx.takesArrays) return;
    const length = 5000, start = Int32Array.from(range(length));
    using win = windowOf(ctx, Int32Array, length);
    const { local } = win, reversed = { offset: length - 1, count: [length], strides: [-1] };
    const check = (call: () => void, expected: (i: number) => number) => {
      local.set(start);
      call();
      expectElements(local, start.map(expected));
    };
    check(() => win.put(local.subarray(0, -1), ctx.rank, 1), (i) => Math.max(0, i - 1));
    check(() => win.get(local.subarray(1), ctx.rank), (i) => Math.max(0, i - 1));
    check(
      () => win.accumulate(local.subarray(0, -1), "sum", ctx.rank, 1),
      (i) => Math.max(0, 2 * i - 1),
    );
    check(() => win.put(Region.strided(local, reversed), ctx.rank), (i) => length - 1 - i);
    check(() => win.get(Region.strided(local, reversed), ctx.rank), (i) => length - 1 - i);
  },

  "a bad access is refused at the caller, and writes nothing"(ctx: Context) {
    const win = windowOf(ctx, Int32Array, 4), three = ctx.ints(1, 2, 3), { next, size } = ctx;
    expectError(() => win.put(three, next, 2), RangeError, 3, 2, 4, `rank ${next}`);
    expectError(() => win.accumulate(three, "sum", next, -1), RangeError, "offset is -1");
    expectError(() => win.get(three, next, 0.5), RangeError, "offset is 0.5");
    expectError(() => win.iget(three, size), RangeError, `rank is ${size}`);
    expectError(() => win.put(three, "0"), TypeError, "rank");
    expectError(() => win.put(three, next, { offset: 1 }), TypeError, "offset");
    expectError(() => win.fetchAndOp(1, "sum", next, 4), RangeError, 4);
    expectError(() => win.fetchAndOp(1, "sum", PROC_NULL), RangeError, "rank");
    expectError(() => win.fetchAndOp(1n, "sum", next), TypeError, "1n", "Int32Array");
    expectError(() => win.compareExchange(0, 0.5, next), RangeError, "0.5");
    expectError(() => win.accumulate(three, "avg", next), TypeError, "avg", "replace");
    expectError(() => win.lock(next, { share: true }), TypeError, "shared");
    expectError(() => win.flush(size), RangeError, size);
    const floats = ctx.buffer(Float32Array.of(1)).data;
    expectError(() => win.put(floats, next), TypeError, "Float32Array", "Int32Array");
    expectError(() => win.put([1], next), TypeError, "Array");
    expectError(() => ctx.comm.allocWindow(Array, 1), TypeError, "Array");
    expectError(() => ctx.comm.allocShared(Int8Array, -1), RangeError, "-1");
    win.put(three, PROC_NULL);
    win.put(ctx.ints(), next, 4);
    win.fence();
    expectEqual([...win.local], [0, 0, 0, 0]);
    win.close();
    win.close();
    for (const use of [() => win.put(three, next), () => win.local, () => win.fence()]) {
      expectError(use, "FREED", "window");
    }
    expectError(() => windowOf(ctx, Float64Array, 2 ** 45), "OUT_OF_MEMORY", 2 ** 45 * size);
  },

  "a part stays in reach after its owner has let go, and a stale view is harmless"(ctx: Context) {
    const win = windowOf(ctx, Float64Array, 1000), stale = win.local.fill(ctx.rank + 1);
    win.fence();
    if (ctx.rank > 0) win[Symbol.dispose]();
    // Making a window is when others are given back.
    windowOf(ctx, Int8Array, 1).close();
    if (ctx.rank === 0) expectEqual(win.fetchAndOp(0, "sum", ctx.size - 1, 999), ctx.size);
    win[Symbol.dispose]();
    using later = windowOf(ctx, Float64Array, 1000);
    later.local.fill(-1);
    expectEqual(stale[0], ctx.onThreads ? ctx.rank + 1 : undefined);
  },

  "allocShared() gives one array of all the parts"(ctx: Context) {
    using host = ctx.comm.splitShared({ key: -ctx.rank, info: ctx.info });
    const names = ctx.comm.objects.allgather(ctx.comm.hostname);
    expectEqual(host.worldRanks, ctx.ranks.filter((r) => names[r] === names[ctx.rank]).reverse());
    if (host.size < ctx.size) {
      expectError(() => windowOf(ctx, Int8Array, 1, true), "UNSUPPORTED", "splitShared");
    }
    for (const type of [Uint8Array, Float64Array]) {
      const lengths = range(host.size).map((rank) => rank % 2 ? 3 + rank : 0);
      using win = host.allocShared(type, lengths[host.rank]);
      expectElements(win.array, new type(sum(lengths)));
      win.fence();
      const next = (host.rank + 1) % host.size;
      win.part(next).fill(next);
      win.fence();
      expectElements(win.local, new type(lengths[host.rank]).fill(host.rank));
      expectEqual([...win.array], lengths.flatMap((length, rank) => Array(length).fill(rank)));
      expectError(() => win.part(host.size), RangeError, host.size);
    }
  },

  "subset() needs only the ranks that it lists, and numbers them in that order"(ctx: Context) {
    expectEqual(ctx.comm.worldRanks, ctx.ranks);
    for (const _ of range(ctx.byDepth(4, 12, 100))) {
      const keys = ctx.ranks.map(() => ctx.shared.float());
      const ranks = ctx.ranks.filter((r) => keys[r] < 0.7).sort((a, b) => keys[a] - keys[b]);
      if (!ranks.includes(ctx.rank)) {
        expectError(() => ctx.comm.subset(ranks), RangeError, `rank ${ctx.rank}`);
        continue;
      }
      using some = ctx.comm.subset(ranks, { info: ctx.info });
      expectEqual([some.rank, some.worldRanks], [ranks.indexOf(ctx.rank), ranks]);
      expectEqual(some.objects.allgather(ctx.rank), ranks);
      using alone = some.subset([some.rank]);
      expectEqual(alone.worldRanks, [ctx.rank]);
      using win = some.allocWindow(Int32Array, 1);
      win.fetchAndOp(ctx.rank, "sum", 0);
      win.fence();
      expectEqual(win.local[0], some.rank === 0 ? sum(ranks) : 0);
    }
    const sending = ctx.comm.isend(ctx.ints(77), ctx.next), target = ctx.target(Int32Array, 1);
    ctx.comm.subset(ctx.ranks).free();
    ctx.comm.recv(target.data, { source: ctx.previous });
    sending.wait();
    target.expect(Int32Array.of(77), "a message that was under way");
    expectError(() => ctx.comm.subset([ctx.rank, ctx.rank]), RangeError, "twice");
    expectError(() => ctx.comm.subset([ctx.rank, ctx.size]), RangeError, ctx.size);
    expectError(() => ctx.comm.subset(0), TypeError, "array");
  },
};
