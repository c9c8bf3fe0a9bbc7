// Every wrong argument is refused at once, by name, and leaves the communicator as it was.
import { Communicator, Memory, MpiRequest, PROC_NULL } from "../../../mod.ts";
import { expectEqual, expectError } from "../../conformance/expect.ts";

const REDUCTIONS = ["reduce", "allreduce", "scan", "exscan", "reduceScatter"];
const ints = (length = 3) => new Int32Array(length);
const withTwins = (names: string[]) => names.flatMap((name) => [name, `i${name}`]);

/** Each call that takes a buffer first, with right arguments for three ranks between its two. */
function bufferCalls(comm: Communicator, names: string[]) {
  const between = (name: string) =>
    /reduce|scan/.test(name)
      ? ["sum"]
      : /scatter/.test(name)
      ? [ints(1)]
      : /alltoallv/.test(name)
      ? [[1, 1, 1]]
      : [];
  return withTwins(names).map((name) => {
    const call = (data: unknown, options?: unknown) => comm[name](data, ...between(name), options);
    return Object.assign(call, { toString: () => name });
  });
}

function refuses(call, args: unknown[], ...error) {
  const action = Object.assign(() => call(...args), {
    toString: () => `${call} with ${Deno.inspect(args)}`,
  });
  expectError(action, ...error);
}

/** Checks `call` against values that are not integers from 0 to `max`. */
function refusesIntegers(call: (value: unknown) => unknown, name: string | RegExp, max: number) {
  for (const value of [-1, max + 1]) refuses(call, [value], RangeError, name, `${value}`);
  for (const value of [0.5, NaN, Infinity]) refuses(call, [value], RangeError, name, `${value}`);
  for (const value of ["1", 1n, [1], true]) refuses(call, [value], TypeError, name);
}

function detached(): Int32Array {
  const array = ints();
  array.buffer.transfer();
  return array;
}

const cases = {
  "a wrong peer is refused"(comm: Communicator) {
    const sends = [
      ...["send", "ssend", "isend"].map((name) => (dest) => comm[name](ints(), dest)),
      ...["send", "isend"].map((name) => (dest) => comm.objects[name]("value", dest)),
      (dest) => comm.sendrecv(ints(), dest, ints()),
    ];
    for (const send of sends) {
      refusesIntegers(send, "dest", 2);
      refuses(send, [undefined], TypeError, "dest");
      refuses(send, [PROC_NULL - 1], RangeError, "dest");
    }
    const receives = [
      ...["recv", "irecv"].map((name) => (source) => comm[name](ints(), { source })),
      ...["recv", "irecv"].map((name) => (source) => comm.objects[name]({ source })),
      ...["probe", "iprobe"].map((name) => (source) => comm[name]({ source })),
      (source) => comm.sendrecv(ints(), 0, ints(), { source }),
    ];
    for (const receive of receives) refusesIntegers(receive, "source", 2);
  },

  "a wrong tag is refused"(comm: Communicator) {
    const calls = [
      ...["send", "ssend", "isend"].map((name) => (tag) => comm[name](ints(), 0, { tag })),
      ...["recv", "irecv"].map((name) => (tag) => comm[name](ints(), { tag })),
      ...["send", "isend"].map((name) => (tag) => comm.objects[name](1, 0, { tag })),
      ...["recv", "irecv"].map((name) => (tag) => comm.objects[name]({ tag })),
      ...["probe", "iprobe"].map((name) => (tag) => comm[name]({ tag })),
      ...["tag", "sendTag", "recvTag"].map((key) => (tag) =>
        comm.sendrecv(ints(), 0, ints(), { [key]: tag })
      ),
      (tag) => comm.send(ints(), PROC_NULL, { tag }),
    ];
    for (const call of calls) refusesIntegers(call, /tag/i, 2 ** 31 - 1);
  },

  "a wrong root is refused"(comm: Communicator) {
    const rooted = ["bcast", "reduce", "gather", "gatherv", "scatter", "scatterv"];
    const calls = [
      ...bufferCalls(comm, rooted).map((call) => (root) => call(ints(), { root })),
      ...["bcast", "gather", "scatter"].map((name) => (root) =>
        comm.objects[name]([1, 2, 3], { root })
      ),
      (root) => comm.objects.reduce(1, Math.max, { root }),
      (root) => comm.reduce(1, "sum", { root }),
    ];
    for (const call of calls) {
      refusesIntegers(call, "root", 2);
      refuses(call, [PROC_NULL], RangeError, "root");
    }
  },

  "a number where the options belong is refused, not ignored"(comm: Communicator) {
    expectError(() => comm.send(ints(), 0, 7), TypeError, "options");
    expectError(() => comm.isend(ints(), 0, 7), TypeError, "options");
    expectError(() => comm.recv(ints(), 1), TypeError, "options");
    expectError(() => comm.irecv(ints(), 0), TypeError, "options");
    expectError(() => comm.iprobe(1), TypeError, "options");
    expectError(() => comm.bcast(ints(), 1), TypeError, "options");
    expectError(() => comm.reduce(1, "sum", 1), TypeError, "options");
    expectError(() => comm.objects.bcast("value", 1), TypeError, "options");
    expectError(() => comm.split(0, 1), TypeError, "options");
  },

  "what is not a usable buffer is refused"(comm: Communicator) {
    const names = [
      "bcast",
      "gather",
      "allgather",
      "alltoall",
      "gatherv",
      "allgatherv",
      "alltoallv",
    ];
    const calls = [
      ...bufferCalls(comm, [...names, ...REDUCTIONS]),
      ...["send", "ssend", "isend"].map((name) => (data) => comm[name](data, 0)),
      ...["recv", "irecv"].map((name) => (target) => comm[name](target)),
      ...withTwins(["scatter", "scatterv"]).map((name) => (target) => comm[name](ints(), target)),
      (data) => comm.sendrecv(data, 0, ints()),
      (target) => comm.sendrecv(ints(), 0, target),
    ];
    const freed = Memory.alloc(Int32Array, 3);
    freed.free();
    for (const call of calls) {
      refuses(call, [[1, 2, 3]], TypeError, "Array");
      refuses(call, [new ArrayBuffer(12)], TypeError, "ArrayBuffer");
      refuses(call, [new DataView(new ArrayBuffer(12))], TypeError, "DataView");
      for (const value of ["text", null, undefined, { a: "text" }, new Date(), Array]) {
        refuses(call, [value], TypeError);
      }
      refuses(call, [detached()], TypeError, "detached");
      refuses(call, [freed], "FREED");
    }
  },

  "a wrong operation is refused"(comm: Communicator) {
    const combine = () => {};
    for (const name of withTwins(REDUCTIONS)) {
      const call = (op: unknown, data = ints()) => comm[name](data, op);
      for (const op of ["mean", "SUM", "toString"]) refuses(call, [op], TypeError, op);
      for (const op of [undefined, null, 3, {}, { combine: 1 }, combine]) {
        refuses(call, [op], TypeError);
      }
      if (name.endsWith("exscan")) {
        refuses(call, [{ combine }], TypeError);
        continue;
      }
      for (const width of [0, -1, 1.5, 2]) refuses(call, [{ combine, width }], RangeError, "width");
    }
    expectError(() => comm.allreduce(1, "mean"), TypeError, "mean");
    expectError(() => comm.allreduce(1), TypeError);
    expectError(() => comm.allreduce(2n ** 63n, "sum"), RangeError, `${2n ** 63n}`);
    expectError(() => comm.objects.allreduce(1, "sum"), TypeError, "combine");
  },

  "an `into` of the wrong length or type is refused"(comm: Communicator) {
    const lengths = {
      allreduce: 3,
      scan: 3,
      exscan: 3,
      reduceScatter: 1,
      allgather: 9,
      alltoall: 3,
    };
    for (const [name, length] of Object.entries(lengths)) {
      for (const call of bufferCalls(comm, [name])) {
        for (const wrong of [length - 1, length + 1]) {
          refuses(call, [ints(), { into: ints(wrong) }], RangeError, "into", length, wrong);
        }
        const floats = new Float32Array(length);
        refuses(call, [ints(), { into: floats }], TypeError, "into", "Float32Array", "Int32Array");
        refuses(call, [ints(), { into: [0, 0, 0] }], TypeError, "into");
        refuses(call, [ints(), { into: detached() }], TypeError, "detached");
      }
    }
    for (const call of bufferCalls(comm, ["reduce", "gather"])) {
      refuses(call, [ints(), { root: comm.rank, into: ints(4) }], RangeError, "into", 4);
    }
    const options = { recvCounts: [3, 3, 3], into: ints(8) };
    expectError(() => comm.allgatherv(ints(), options), RangeError, "into", 8, 9);
  },

  "wrong counts are refused"(comm: Communicator) {
    const root = comm.rank;
    const calls = [
      ["sendCounts", (counts) => comm.alltoallv(ints(), counts)],
      ["sendCounts", (counts) => comm.ialltoallv(ints(), counts)],
      ["sendCounts", (sendCounts) => comm.scatterv(ints(), Int32Array, { root, sendCounts })],
      ["recvCounts", (recvCounts) => comm.reduceScatter(ints(), "sum", { recvCounts })],
      ["recvCounts", (recvCounts) => comm.allgatherv(ints(1), { recvCounts })],
      ["recvCounts", (recvCounts) => comm.igatherv(ints(1), { root, recvCounts })],
    ];
    for (const [name, call] of calls) {
      const wrong = [[1, 2], [1, 1, 1, 0], [2, 2, 2], [0, 0, 0], [2, 2, -1], [1.5, 0.5, 1]];
      for (const counts of wrong) refuses(call, [counts], RangeError, name);
      for (const counts of [3, ["1", "1", "1"]]) refuses(call, [counts], TypeError, name);
    }
    expectError(() => comm.alltoall(ints(4)), RangeError, 4, 3);
    expectError(() => comm.scatter(ints(4), Int32Array, { root }), RangeError, 4, 3);
    expectError(() => comm.scatter(ints(6), ints(1), { root }), RangeError);
    expectError(() => comm.scatter(ints(), Float32Array, { root }), TypeError, "Float32Array");
    expectError(() => comm.scatter(undefined, ints(1), { root }), TypeError);
    expectError(() => comm.objects.scatter([1, 2], { root }), RangeError, 2, 3);
    expectError(() => comm.objects.scatter(undefined, { root }), TypeError);
    expectError(() => comm.objects.alltoall([1, 2]), RangeError, 2, 3);
    expectError(() => comm.objects.alltoall("abc"), TypeError);
  },

  "wrong arguments for a new communicator are refused"(comm: Communicator) {
    for (const color of [-1, 0.5, NaN]) expectError(() => comm.split(color), RangeError, "color");
    expectError(() => comm.split("red"), TypeError, "color");
    expectError(() => comm.split(0, { key: NaN }), RangeError, "key");
    expectError(() => comm.split(0, { key: "1" }), TypeError, "key");
    expectError(() => comm.dup({ info: { hint: 1 } }), TypeError, "hint");
    expectError(() => comm.dup({ info: "system" }), TypeError);
    for (const dims of [[2, 2], [2, 0], [2], [-3, -1], [1.5, 2]]) {
      refuses((dims) => comm.cartesian(dims), [dims], RangeError, "dims");
    }
    expectError(() => comm.cartesian(3), TypeError, "dims");
    expectError(() => comm.cartesian([0, 0], { periodic: [true] }), RangeError, "periodic");
    expectError(() => comm.cartesian([0], { periodic: true }), TypeError, "periodic");
    expectError(() => comm.abort("now"), TypeError, "code");
  },

  "wrong arguments for a grid are refused"(comm: Communicator) {
    using grid = comm.cartesian([3, 1]);
    refusesIntegers((dimension) => grid.shift(dimension), "dimension", 1);
    expectError(() => grid.shift(0, 0.5), RangeError, "displacement");
    expectError(() => grid.rankAt([0]), RangeError, "coords");
    expectError(() => grid.rankAt([0, 0.5]), RangeError, "coords");
    expectError(() => grid.sub([true]), RangeError, "keep");
  },

  "what is not a list of requests is refused"(comm: Communicator) {
    expectError(() => MpiRequest.waitAny([]), RangeError);
    for (const wait of [MpiRequest.waitAll, MpiRequest.waitAny]) {
      expectError(() => wait([Promise.resolve()]), TypeError, "Promise");
      expectError(() => wait(comm.isend(ints(), PROC_NULL)), TypeError);
    }
    expectError(() => new Communicator(), TypeError);
    expectError(() => new MpiRequest(), TypeError);
  },
};

export const checks = Object.fromEntries(
  Object.entries(cases).map(([name, check]) => [name, (comm: Communicator) => {
    check(comm);
    // A refused call has sent nothing, posted nothing, and not counted as a collective.
    if (comm.rank === 0) expectError(() => comm.allreduce(ints(), "mean"), TypeError);
    expectEqual([comm.allreduce(1, "sum"), comm.iprobe()], [3, undefined]);
    comm.send(Int32Array.of(5), comm.rank);
    expectEqual(comm.recv(Int32Array).data, Int32Array.of(5));
  }]),
);
