// Nothing that a caller passes is ignored, and nothing is taken from under a call.
import { type Communicator, MpiRequest, PROC_NULL } from "../../../mod.ts";
import { COLLECTIVES } from "../../../src/calls/operations.ts";
import { pause } from "../../conformance/context.ts";
import { expect, expectEqual, expectError } from "../../conformance/expect.ts";

const ints = (length = 2) => new Int32Array(length);

/** Every method that takes options, with right arguments before them. */
function callsWithOptions(comm: Communicator) {
  const { objects } = comm, peer = 1 - comm.rank;
  const collectives = COLLECTIVES.filter(({ carriesData }) => carriesData).flatMap((row) => {
    const between = row.folds
      ? ["sum"]
      : row.result === "target"
      ? [Int32Array]
      : row.name === "alltoallv"
      ? [[1, 1]]
      : [];
    return [row.name, row.twin].map((name) => [comm, name, ints(), ...between]);
  });
  return [
    ...collectives,
    ...["reduce", "allreduce", "scan", "exscan"].flatMap((name) =>
      [1, 1n].map((value) => [comm, name, value, "sum"])
    ),
    ...["send", "ssend", "isend"].map((name) => [comm, name, ints(), peer]),
    ...["recv", "irecv"].flatMap((name) => [[comm, name, ints()], [objects, name]]),
    ...["probe", "iprobe", "dup"].map((name) => [comm, name]),
    ...["send", "isend"].map((name) => [objects, name, "value", peer]),
    ...["bcast", "gather", "scatter"].map((name) => [objects, name, [1, 2]]),
    [objects, "reduce", 1, Math.max],
    [comm, "sendrecv", ints(), peer, ints()],
    [comm, "split", 0],
    [comm, "cartesian", [2]],
  ].map(([owner, name, ...args]) => (options: unknown) =>
    Object.assign(() => owner[name](...args, options), {
      toString: () => `${name} with ${Deno.inspect(options)}`,
    })
  );
}

function byteStream(use: (controller: ReadableByteStreamController) => void) {
  return new ReadableStream({ type: "bytes", start: use });
}

function withPort(use: (port: MessagePort) => void) {
  const { port1, port2 } = new MessageChannel();
  try {
    use(port1);
  } finally {
    port1.close();
    port2.close();
  }
}

/** The ways to take a view's buffer away. */
const TRANSFERS = {
  transfer: ({ buffer }) => buffer.transfer(0),
  transferToFixedLength: ({ buffer }) => buffer.transferToFixedLength(),
  structuredClone: ({ buffer }) => structuredClone(buffer, { transfer: [buffer] }),
  "postMessage with a list": ({ buffer }) => withPort((port) => port.postMessage(buffer, [buffer])),
  "postMessage with options": ({ buffer }) =>
    withPort((port) => port.postMessage(buffer, { transfer: [buffer] })),
  enqueue: (view) => byteStream((controller) => controller.enqueue(view)),
  "a BYOB read": (view) =>
    byteStream((controller) => controller.enqueue(Uint8Array.of(1))).getReader({ mode: "byob" })
      .read(view),
};

export const checks = {
  "every call refuses a key that it does not know, and sends nothing"(comm: Communicator) {
    for (const call of callsWithOptions(comm)) {
      expectError(call({ displs: [0, 1] }), TypeError, "displs");
      expectError(call({ displs: undefined }), TypeError, "displs");
    }
    expectError(() => comm.bcast(ints(), { root: 1, into: ints() }), TypeError, "into");
    expectError(() => comm.allreduce(1, "sum", { into: ints() }), TypeError, "into");
    expectError(() => comm.send(ints(), 0, { tag: 1, source: 0 }), TypeError, "source");
    comm.barrier();
    expectEqual(comm.iprobe(), undefined);
  },

  "the refusal names the key that was meant"(comm: Communicator) {
    expectError(() => comm.recv(Int32Array, { tag: 1, src: 0 }), TypeError, "use source");
    expectError(
      () => comm.scatterv(ints(), Int32Array, { counts: [1, 1] }),
      TypeError,
      "sendCounts",
    );
    expectError(() => comm.cartesian([2], { periods: [true] }), TypeError, "use periodic");
  },

  "every call refuses what cannot hold options"(comm: Communicator) {
    for (const call of callsWithOptions(comm)) {
      for (const options of [1, "tag", [], ints(), new Map([["tag", 1]]), Promise.resolve({})]) {
        expectError(call(options), TypeError, "options");
      }
    }
  },

  "a Message, an Envelope and a shift serve as options"(comm: Communicator) {
    using grid = comm.cartesian([2], { periodic: [true] });
    const shift = grid.shift(0), peer = 1 - comm.rank;
    const message = comm.sendrecv(Int32Array.of(comm.rank), shift.dest, Int32Array, {
      ...shift,
      tag: 6,
    });
    comm.send(message.data, message.source, message);
    const echo = comm.recv(Int32Array, comm.probe(shift));
    expectEqual([echo.source, echo.tag, echo.data[0]], [peer, 6, comm.rank]);
    comm.objects.send("first", peer, echo);
    const first = comm.objects.recv(echo);
    comm.objects.send("second", peer, first);
    expectEqual(comm.objects.recv(first), { data: "second", source: peer, tag: 6 });
    const nothing = comm.recv(Int32Array, { source: PROC_NULL });
    comm.send(nothing.data, nothing.source, nothing);
  },

  async "a buffer that a request holds cannot be transferred until the request ends"(
    comm: Communicator,
  ) {
    const starts = {
      isend: (view) => comm.rank === 0 ? comm.isend(view, 1) : comm.irecv(view),
      ibcast: (view) => comm.ibcast(view),
    };
    using gate = comm.dup();
    for (const [name, start] of Object.entries(starts)) {
      for (const [route, transfer] of Object.entries(TRANSFERS)) {
        const view = new Uint8Array(100_000).fill(comm.rank === 0 ? 7 : 0);
        if (comm.rank === 1) gate.barrier();
        const request = start(view);
        if (comm.rank === 0) {
          const error = await Promise.try(transfer, view).then(() => `${route} worked`, String);
          expect(error.startsWith(`TypeError: Cannot transfer a buffer that ${name}(`), error);
          await transfer(new Uint8Array(8));
          gate.barrier();
        }
        request.wait();
        expectEqual(view.at(-1), 7);
        await transfer(view);
        expectEqual(view.length, 0, route);
      }
    }
  },

  "inside combine a request can be tested, but not waited for"(comm: Communicator) {
    const unmatched = comm.irecv(Int32Array, { tag: 99 });
    let calls = 0;
    const combine = (total, next) => {
      calls++;
      expect(!unmatched.test());
      expectError(() => unmatched.wait(), TypeError, "inside combine");
      expectError(() => MpiRequest.waitAny([unmatched]), TypeError, "inside combine");
      expectError(() => [...MpiRequest.completed([unmatched])], TypeError, "inside combine");
      total[0] += next[0];
    };
    if (comm.rank === 1) pause(20);
    expectEqual([comm.iallreduce(Int32Array.of(1), { combine }).wait()[0], calls], [2, 1]);
    unmatched.cancel();
  },

  "new communicators inherit mpi4deno_reproducible, unless they have info"(comm: Communicator) {
    const keyOf = (made: Communicator) => made.getInfo().get("mpi4deno_reproducible");
    using exact = comm.dup({ info: { mpi4deno_reproducible: "true" } });
    using grid = exact.cartesian([0, 0]);
    const heirs = [exact.dup(), exact.split(0), grid.comm, grid.sub([true, false]).comm];
    const others = [exact.dup({ info: { other: "hint" } }), comm.dup()];
    expectEqual(heirs.map(keyOf), heirs.map(() => "true"));
    expectEqual(others.map(keyOf), [undefined, undefined]);
    for (const made of [...heirs, ...others]) made.free();
  },
};
