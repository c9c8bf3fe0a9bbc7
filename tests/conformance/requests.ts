import { MpiRequest } from "../../mod.ts";
import { type Context, pause } from "./context.ts";
import { expect, expectElements, expectEqual, expectError } from "./expect.ts";
import { receiveInts } from "./messages.ts";
import { range, sample } from "./oracle.ts";

const delay = (milliseconds: number) => new Promise((done) => setTimeout(done, milliseconds));

function resizableCopy(values: Int32Array): Int32Array {
  const array = new Int32Array(new ArrayBuffer(values.byteLength, { maxByteLength: 1 << 24 }));
  array.set(values);
  return array;
}

export const requestCases = {
  async "test() tells whether a request is complete, and its result can be had again"(ctx) {
    const { comm } = ctx;
    const receive = comm.irecv(ctx.ints(0));
    expectEqual(receive.test(), false);
    comm.barrier();
    comm.send(ctx.ints(5), ctx.next);
    while (!receive.test()) pause(0.1);
    const message = receive.wait();
    expectElements(message.data, Int32Array.of(5));
    expectEqual([receive.test(), receive.wait(), await receive], [true, message, message]);

    const barrier = comm.ibarrier();
    while (!barrier.test()) pause(0.1);
  },

  "waitAll() gives results in the order of the requests"(ctx: Context) {
    const { comm, next } = ctx;
    const receives = range(5).map((tag) => comm.irecv(ctx.ints(0), { tag }));
    const sends = range(5).reverse().map((tag) => comm.isend(ctx.ints(tag), next, { tag }));
    const results = MpiRequest.waitAll([...receives, comm.ibarrier(), ...sends]);
    expectEqual(results.map((result) => result?.tag), [...range(5), ...Array(6)]);
    expectEqual(MpiRequest.waitAll([]), []);
  },

  "waitAny() gives the request that is complete"(ctx: Context) {
    const { comm } = ctx;
    const tags = range(4);
    const receives = tags.map((tag) => comm.irecv(ctx.ints(0), { tag }));
    for (const tag of [2, 0, 3, 1]) {
      comm.barrier();
      comm.send(ctx.ints(tag), ctx.next, { tag });
      const { index, value } = MpiRequest.waitAny(receives);
      expectEqual([tags[index], value.tag], [tag, tag]);
      tags.splice(index, 1);
      receives.splice(index, 1);
    }
  },

  async "completed() gives each request once, in the order in which they end"(ctx: Context) {
    const { comm, rank } = ctx, order = [3, 1, 4, 0, 2];
    for (const awaits of [false, true]) {
      const requests = range(5).map((tag) => comm.irecv(ctx.ints(0), { source: rank, tag }));
      for (const tag of order.slice(0, 2)) {
        comm.send(ctx.ints(tag), rank, { tag });
        while (!requests[tag].test());
      }
      const seen = [], endings = MpiRequest.completed(requests);
      const take = ({ index, value }) => {
        expectEqual(value.tag, index);
        const tag = order[seen.push(index)], sendNext = () => comm.send(ctx.ints(0), rank, { tag });
        if (seen.length >= 2 && tag !== undefined) awaits ? setTimeout(sendNext, 1) : sendNext();
      };
      if (awaits) { for await (const ending of endings) take(ending); }
      else for (const ending of endings) take(ending);
      expectEqual(seen, order);
    }
    expectEqual([...MpiRequest.completed([])], []);
    expectError(() => MpiRequest.completed([7]), TypeError, "requests[0]", 7);
    const failing = comm.irecv(ctx.ints(), { source: rank });
    comm.send(ctx.ints(1), rank);
    expectError(() => [...MpiRequest.completed([failing])], "TRUNCATED");
  },

  "issend() ends only once its receive has started"(ctx: Context) {
    const { comm } = ctx;
    for (const values of [[], [7]]) {
      const sending = comm.issend(ctx.ints(...values), ctx.next, { tag: 3 });
      comm.barrier();
      expectEqual(sending.test(), false);
      comm.barrier();
      expectEqual(receiveInts(ctx, { tag: 3 }), values);
      sending.wait();
    }
  },

  "a persistent request sends its buffer as it is at each start"(ctx: Context) {
    const { comm, rank, next, previous } = ctx;
    for (const length of [1, ctx.lengthUpTo(Int32Array, 300_000)]) {
      const [from, to] = [ctx.target(Int32Array, length), ctx.target(Int32Array, length)];
      const options = { source: previous, tag: 4 };
      const sending = comm.sendInit(from.data, next, { tag: 4 });
      using receiving = comm.recvInit(to.data, options);
      options.tag = 5;
      for (const step of range(3)) {
        const incoming = receiving.start();
        expectError(() => receiving.start(), "MISUSE", "recvInit", "still active");
        comm.barrier();
        from.overwrite(sample(Int32Array, length, [step, rank]));
        const [{ data, tag }] = MpiRequest.waitAll([incoming, sending.start()]);
        expect(data === to.data && tag === 4);
        to.expect(sample(Int32Array, length, [step, previous]));
      }
      sending[Symbol.dispose]();
      expectError(() => sending.start(), "FREED", "sendInit");
    }
    expectError(() => comm.sendInit(ctx.ints(), ctx.size), RangeError, "sendInit", "dest");
    expectError(() => comm.recvInit(ctx.ints(), { tga: 1 }), TypeError, "recvInit", "tga");
    expectError(() => comm.recvInit([1]), TypeError, "recvInit", "target");
  },

  "waitAny() takes finished requests in turn"(ctx: Context) {
    const { comm, rank } = ctx;
    const post = (tag: number) => {
      const request = comm.irecv(ctx.ints(), { source: rank, tag });
      comm.send(ctx.ints(), rank, { tag });
      while (!request.test());
      return request;
    };
    const requests = range(3).map(post);
    for (const turn of range(9)) {
      const { index } = MpiRequest.waitAny(requests);
      expectEqual(index, turn % 3);
      requests[index] = post(index);
    }
  },

  "starting a collective never waits, however many are pending"(ctx: Context) {
    const { comm, rank, size } = ctx, count = ctx.takesArrays && ctx.maxBytes > 2e5 ? 2000 : 100;
    if (rank > 0) comm.recv(ctx.ints(), { source: 0 });
    const requests = range(count).map((i) => comm.iallreduce(ctx.ints(i), "sum"));
    if (rank === 0) { for (const peer of ctx.ranks.slice(1)) comm.send(ctx.ints(), peer); }
    // These go round a board's ring while the requests have yet to be looked at.
    for (const i of range(40)) expectEqual(comm.allreduce(i, "max"), i);
    for (const [i, sum] of MpiRequest.waitAll(requests).entries()) {
      expectElements(sum, Int32Array.of(i * size));
      sum.free?.();
    }
  },

  async "cancel() withdraws only a receive that nothing has matched"(ctx: Context) {
    const { comm, next } = ctx;
    const target = ctx.target(Int32Array, 1);
    const cancelled = [comm.irecv(target.data), comm.objects.irecv({ source: ctx.previous })];
    const kept = comm.irecv(ctx.ints(0));
    for (const request of cancelled) {
      expectEqual(request.cancel(), true);
      expectError(() => request.wait(), "CANCELLED");
      expectEqual(await request.catch((error) => error.code), "CANCELLED");
    }
    comm.barrier();
    const others = [comm.isend(ctx.ints(8), next), comm.ibarrier()];
    expectEqual(others.map((request) => request.cancel()), [false, false]);
    while (!kept.test()) pause(0.1);
    expectEqual(kept.cancel(), false);
    expectElements(kept.wait().data, Int32Array.of(8));
    target.expect();
    MpiRequest.waitAll(others);
  },

  async "a request has then(), catch() and finally()"(ctx: Context) {
    const { comm, next, previous } = ctx;
    const receives = [1, 2, 0].map((length) => comm.irecv(ctx.target(Int32Array, length).data));
    for (const _ of receives) await comm.isend(ctx.ints(1), next);
    let finished = 0;
    const outcomes = await Promise.all([
      receives[0].then(({ source }) => source),
      receives[1].finally(() => finished++).then(({ count }) => count),
      receives[2].catch(({ code }) => code),
      receives[2].then(undefined, ({ code }) => code),
    ]);
    expectEqual([outcomes, finished], [[previous, 1, "TRUNCATED", "TRUNCATED"], 1]);
  },

  async "await leaves the event loop free"(ctx: Context) {
    for (const bytes of [4, 300_000]) {
      const values = sample(Int32Array, ctx.lengthUpTo(Int32Array, bytes), [bytes]);
      // The only send comes from a timer, which runs while the receive is awaited.
      const send = delay(5).then(() => ctx.comm.isend(ctx.buffer(values).data, ctx.next));
      const { data } = await ctx.comm.irecv(ctx.target(Int32Array, values.length).data);
      expectElements(data, values);
      await send;
    }
  },

  async "a blocking call may complete a request that is being awaited"(ctx: Context) {
    const awaited = ctx.comm.irecv(ctx.ints(0), { tag: 1 }).then(({ tag }) => tag);
    await delay(1);
    for (const tag of [1, 2]) ctx.comm.send(ctx.ints(tag), ctx.next, { tag });
    expectEqual([receiveInts(ctx, { tag: 2 }), await awaited], [[2], 1]);
  },

  async "nonblocking collectives advance during any call, and while awaited"(ctx: Context) {
    const { comm, rank, size } = ctx;
    using other = comm.dup({ info: ctx.info });
    const waysToWait = [
      () => other.recv(ctx.ints()),
      () => other.irecv(ctx.ints()),
      () => {
        while (!other.iprobe()) pause(0.1);
        other.recv(ctx.ints());
      },
    ];
    for (const waitForOthers of waysToWait) {
      for (const bytes of [4, 300_000]) {
        const ones = new Int32Array(ctx.lengthUpTo(Int32Array, bytes)).fill(1);
        const { data } = ctx.buffer(ones);
        const request = comm.iallreduce(data, "sum", { into: data });
        // Rank 0 does not touch its request until the others have completed theirs.
        if (rank === 0) { for (const _ of range(size - 1)) await waitForOthers(); }
        expectElements(request.wait(), ones.fill(size));
        if (rank > 0) other.send(ctx.ints(), 0);
      }
    }
  },

  "a request keeps its buffers alive"(ctx: Context) {
    if (!ctx.takesArrays) return;
    const { comm } = ctx;
    const fresh = () => sample(Int32Array, ctx.lengthUpTo(Int32Array, 400_000), [1]);
    const requests = [comm.isend(fresh(), ctx.next), comm.iallreduce(fresh(), "max")];
    globalThis.gc?.();
    for (const _ of range(20)) fresh().fill(-1);
    comm.barrier();
    expectElements(comm.recv(Int32Array).data, fresh());
    expectElements(MpiRequest.waitAll(requests)[1], fresh());
  },

  "nonblocking calls copy a resizable buffer"(ctx: Context) {
    if (!ctx.takesArrays) return;
    const { comm, next } = ctx;
    for (const bytes of [8, 300_000]) {
      const values = sample(Int32Array, ctx.lengthUpTo(Int32Array, bytes), [bytes]);
      const [sent, reduced] = [resizableCopy(values), resizableCopy(values)];
      const requests = [comm.isend(sent, next), comm.iallreduce(reduced, "min")];
      sent.buffer.resize(0);
      reduced.buffer.resize(0);
      comm.barrier();
      const target = resizableCopy(new Int32Array(values.length));
      expectElements(comm.irecv(target).wait().data, values);
      expectElements(target, values);
      expectElements(MpiRequest.waitAll(requests)[1], values);

      const inPlace = resizableCopy(values);
      expect(comm.iallreduce(inPlace, "bxor", { into: inPlace }).wait() === inPlace);
      expectElements(inPlace, ctx.size % 2 ? values : new Int32Array(values.length));
      expectElements(comm.allreduce(resizableCopy(values), "max"), values);
    }
  },
};
