import { type Communicator, MpiRequest, PROC_NULL } from "../../mod.ts";
import { type Context, pause } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { range, sample, TYPES } from "./oracle.ts";

/** Ways for every rank to send to one neighbour and receive from the other. */
const PATTERNS = {
  "receive first"(comm, data, dest, target, from, tag) {
    const receive = comm.irecv(target, from);
    comm.barrier();
    comm.send(data, dest, { tag });
    return receive.wait();
  },
  "send first"(comm, data, dest, target, from, tag) {
    const send = comm.isend(data, dest, { tag });
    comm.barrier();
    const message = comm.recv(target, from);
    expectEqual(send.wait(), undefined);
    return message;
  },
  "both nonblocking"(comm, data, dest, target, from, tag) {
    return MpiRequest.waitAll([comm.isend(data, dest, { tag }), comm.irecv(target, from)])[1];
  },
  synchronous(comm, data, dest, target, from, tag) {
    const receive = comm.irecv(target, from);
    comm.ssend(data, dest, { tag });
    return receive.wait();
  },
  probed(comm, data, dest, target, from, tag) {
    const send = comm.isend(data, dest, { tag });
    const envelope = comm.probe(from);
    expectEqual([envelope.tag, envelope.byteLength], [tag, data.byteLength]);
    const message = comm.recv(target, { source: envelope.source, tag });
    send.wait();
    return message;
  },
  sendrecv(comm, data, dest, target, from, tag) {
    return comm.sendrecv(data, dest, target, { source: from.source, sendTag: tag, recvTag: tag });
  },
  "both blocking"(comm, data, dest, target, from, tag) {
    if (dest === comm.rank) return comm.sendrecv(data, dest, target, { tag });
    // Someone in every cycle sends first, and someone receives first.
    if (comm.rank < dest) comm.send(data, dest, { tag });
    const message = comm.recv(target, from);
    if (comm.rank > dest) comm.send(data, dest, { tag });
    return message;
  },
};

/** Passes a message round the ring. Unstated properties are random. */
export async function checkTransfer(ctx: Context, comm: Communicator, given = {}) {
  const random = ctx.shared;
  const type = given.type ?? random.pick(TYPES);
  const transfer = {
    type,
    length: random.logInt(ctx.lengthUpTo(type, 400_000)),
    pattern: random.pick(Object.keys(PATTERNS)),
    distance: random.int(Math.min(1, comm.size - 1), comm.size - 1),
    tag: random.int(100, 32_767),
    seed: random.uint32(),
    spare: ctx.own.pick(ctx.takesArrays ? [0, 0, 1, 5000, "type"] : [0, 0, 1, 5000]),
    ...given,
  };
  const { length, pattern, distance, tag, seed, spare } = transfer;
  const dest = (comm.rank + distance) % comm.size;
  const source = (comm.rank - distance + comm.size) % comm.size;
  await labelled(transfer, () => {
    const input = ctx.buffer(sample(type, length, [seed, comm.rank]));
    const target = spare === "type" ? undefined : ctx.target(type, length + spare);
    const from = ctx.own.pick([{ source, tag }, { source }, { tag }]);
    const message = PATTERNS[pattern](comm, input.data, dest, target?.data ?? type, from, tag);
    const expected = sample(type, length, [seed, source]);
    expectEqual([message.source, message.tag, message.count], [source, tag, length]);
    expectElements(message.data, expected, "the message");
    if (spare === 0) expect(message.data === target.data, "`data` is not the target itself");
    target?.expect(expected);
    input.expect(undefined, "the input");
  });
}

/** Receives a message of Int32s and returns them. */
export function receiveInts(ctx: Context, options?: object, comm = ctx.comm): number[] {
  const { data } = comm.recv(ctx.target(Int32Array, 4).data, options);
  return [...data.toArray?.() ?? data];
}

/** Has `receive` refuse a message that comes before it or after it, and checks the one behind. */
function refuse(ctx: Context, send: () => MpiRequest, target, ...error) {
  const { comm, next, previous } = ctx;
  for (const isPosted of [true, false]) {
    const posted = isPosted ? comm.irecv(target.data, { source: previous }) : undefined;
    comm.barrier();
    const sends = [send(), comm.isend(ctx.ints(42), next)];
    comm.barrier();
    expectError(() => posted?.wait() ?? comm.recv(target.data, { source: previous }), ...error);
    target.expectGuardsIntact();
    expectEqual(receiveInts(ctx, { source: previous }), [42]);
    MpiRequest.waitAll(sends);
  }
}

export const messageCases = {
  async "messages across the thresholds"(ctx: Context) {
    const patterns = Object.keys(PATTERNS);
    for (const index of range(ctx.lengths(Uint8Array).length)) {
      for (const pattern of ctx.depth > 0 ? patterns : [patterns[index % patterns.length]]) {
        const type = ctx.shared.pick(TYPES);
        await checkTransfer(ctx, ctx.comm, {
          type,
          pattern,
          length: ctx.lengths(type)[index] ?? 0,
        });
        ctx.release();
      }
    }
  },

  async "messages of every type, and of every short length"(ctx: Context) {
    for (const type of TYPES) await checkTransfer(ctx, ctx.comm, { type, length: 7 });
    for (const length of range(ctx.byDepth(0, 140, 600))) {
      await checkTransfer(ctx, ctx.comm, { type: Uint8Array, length });
    }
  },

  async "sending to oneself"(ctx: Context) {
    for (const pattern of Object.keys(PATTERNS)) {
      for (const bytes of [0, 8, 4096, 300_000]) {
        const length = ctx.lengthUpTo(Float32Array, bytes);
        await checkTransfer(ctx, ctx.comm, { type: Float32Array, length, pattern, distance: 0 });
      }
    }
    ctx.comm.send(ctx.ints(1, 2), ctx.rank);
    expectEqual(receiveInts(ctx), [1, 2]);
  },

  "messages of mixed sizes do not overtake each other"(ctx: Context) {
    const { comm, next, previous } = ctx;
    const longest = ctx.lengthUpTo(Int32Array, 300_000);
    const lengths = range(ctx.byDepth(12, 40, 200)).map(() => ctx.shared.logInt(longest));
    const contents = (rank: number, i: number) => sample(Int32Array, lengths[i], [rank, i]);
    // Each filter matches every message, so the order of posting alone decides.
    const filters = [{}, { source: previous }, { tag: 3 }, { source: previous, tag: 3 }];
    const post = () =>
      lengths.map((n) => comm.irecv(ctx.target(Int32Array, n).data, ctx.own.pick(filters)));
    for (const isPosted of [true, false]) {
      const early = isPosted ? post() : undefined;
      comm.barrier();
      const sends = lengths.map((_, i) =>
        comm.isend(ctx.buffer(contents(ctx.rank, i)).data, next, { tag: 3 })
      );
      comm.barrier();
      MpiRequest.waitAll(early ?? post()).forEach(({ data }, i) =>
        expectElements(data, contents(previous, i), `message ${i}`)
      );
      MpiRequest.waitAll(sends);
    }
  },

  "tags select messages, and the rest keep their order"(ctx: Context) {
    const { comm, next, previous: source } = ctx;
    const largest = ctx.onThreads ? 2 ** 31 - 1 : 32_767;
    const tags = [5, 0, largest, 5, 1, 0, 1];
    tags.forEach((tag, i) => comm.send(ctx.ints(i), next, tag ? { tag } : undefined));
    const filters = [{ tag: 1 }, { source, tag: largest }, { tag: 0 }, {}, { source }, {}, {}];
    expectEqual(filters.flatMap((filter) => receiveInts(ctx, filter)), [4, 2, 1, 0, 3, 5, 6]);
  },

  "a receive from any source takes each sender's messages in order"(ctx: Context) {
    const { comm, rank, size } = ctx;
    const count = ctx.byDepth(10, 100, 1000);
    for (const i of range(count)) comm.send(ctx.ints(rank, i), size - 1, { tag: i % 3 });
    if (rank !== size - 1) return;
    const seen = ctx.ranks.map(() => 0);
    const target = ctx.target(Int32Array, 2);
    for (const _ of range(count * size)) {
      const { source, tag } = comm.recv(target.data);
      expectEqual(tag, seen[source] % 3);
      target.expect(Int32Array.of(source, seen[source]++));
    }
  },

  "a receive from one source leaves the others' messages alone"(ctx: Context) {
    for (const dest of ctx.ranks) ctx.comm.send(ctx.ints(ctx.rank, dest), dest);
    for (const source of ctx.own.shuffled(ctx.ranks)) {
      expectEqual(receiveInts(ctx, { source }), [source, ctx.rank]);
    }
  },

  "collectives and other communicators never match a receive"(ctx: Context) {
    const { comm, next, previous } = ctx;
    const receive = comm.irecv(ctx.ints(0));
    using other = comm.dup({ info: ctx.info });
    other.send(ctx.ints(1), next);
    comm.allgatherv(ctx.target(Uint8Array, ctx.lengthUpTo(Uint8Array, 40_000)).data).data.free?.();
    comm.ibcast(ctx.ints(0)).wait();
    comm.objects.allgather("value");
    expectEqual([receive.test(), comm.iprobe()], [false, undefined]);
    comm.barrier();
    comm.send(ctx.ints(2), next);
    expectElements(receive.wait().data, Int32Array.of(2));
    expectEqual(receiveInts(ctx, { source: previous }, other), [1]);
  },

  "sends of up to 4 KiB never wait, however many are pending"(ctx: Context) {
    const { comm, rank, size, next, previous } = ctx;
    const count = ctx.byDepth(150, 1200, 20_000);
    const lengthOf = (i: number) => i % 3 ? 1024 : i % 11;
    const buffer = ctx.target(Int32Array, 1024);
    // On threads the last rank stays outside the library until all of its messages have been sent.
    const sent = ctx.onThreads && size > 1 ? ctx.flag() : undefined;
    if (rank === size - 1) sent?.wait("small sends have waited for their receiver");
    for (const i of range(count)) {
      buffer.overwrite(new Int32Array(1024).fill(i));
      comm.send(buffer.data.subarray(0, lengthOf(i)), next);
    }
    if (rank === size - 2) sent?.raise();
    comm.barrier();
    for (const i of range(count)) {
      const { data } = comm.recv(buffer.data, { source: previous });
      expectElements(data, new Int32Array(lengthOf(i)).fill(i), `message ${i}`);
    }
  },

  "a sender may overwrite its buffer as soon as the send returns"(ctx: Context) {
    const { comm, rank } = ctx;
    for (const length of ctx.lengths(Int32Array)) {
      const values = sample(Int32Array, length, [length]);
      if (rank === 0 && ctx.size > 1) {
        const input = ctx.buffer(values);
        comm.send(input.data, 1);
        input.overwrite(new Int32Array(length));
      } else if (rank === 1) {
        pause(1);
        expectElements(comm.recv(ctx.target(Int32Array, length).data).data, values);
      }
    }
  },

  "ssend returns only once the receive has started"(ctx: Context) {
    const { comm, rank } = ctx;
    for (const values of [[], [7]]) {
      if (rank === 0 && ctx.size > 1) {
        comm.ssend(ctx.ints(...values), 1, { tag: 1 });
        comm.send(ctx.ints(), 1, { tag: 2 });
      } else if (rank === 1) {
        comm.probe({ tag: 1 });
        pause(15);
        expectEqual(comm.iprobe({ tag: 2 }), undefined, "ssend has returned early");
        expectEqual([receiveInts(ctx), receiveInts(ctx)], [values, []]);
      }
    }
  },

  "with FFI, a receive completes while the sender computes"(ctx: Context) {
    const hasFfi = Deno.permissions.querySync({ name: "ffi" }).state === "granted";
    if (!ctx.onThreads || !hasFfi || ctx.size < 2) return;
    for (const bytes of [8, 5000, 40_000, 2_000_000]) {
      const values = sample(Uint8Array, ctx.lengthUpTo(Uint8Array, bytes), [bytes]);
      const received = ctx.flag();
      if (ctx.rank === 0) {
        const send = ctx.comm.isend(ctx.buffer(values).data, 1);
        received.wait(`a receive of ${values.length} bytes has waited for the sender`);
        send.wait();
      } else if (ctx.rank === 1) {
        expectElements(ctx.comm.recv(ctx.target(Uint8Array, values.length).data).data, values);
        received.raise();
      }
    }
  },

  "probes describe the first match and consume nothing"(ctx: Context) {
    const { comm, next, previous: source } = ctx;
    expectEqual(comm.iprobe(), undefined);
    comm.barrier();
    comm.send(ctx.ints(1, 2, 3), next, { tag: 4 });
    comm.send(ctx.ints(), next, { tag: 9 });
    while (!comm.iprobe({ source, tag: 9 })) pause(0.1);
    expectEqual(comm.probe({ tag: 9 }), { source, tag: 9, byteLength: 0 });
    expectEqual(comm.probe(), { source, tag: 4, byteLength: 12 });
    expectEqual(comm.iprobe({ source }), { source, tag: 4, byteLength: 12 });
    expectEqual(comm.iprobe({ tag: 5 }), undefined);
    expectEqual([receiveInts(ctx), receiveInts(ctx), comm.iprobe()], [[1, 2, 3], [], undefined]);
  },

  "sendrecv takes one tag, two or none"(ctx: Context) {
    const { comm, rank, next, previous } = ctx;
    const exchange = (options?: object) =>
      comm.sendrecv(ctx.ints(rank), next, ctx.ints(0), options);
    comm.send(ctx.ints(-1), next, { tag: 1 });
    expectEqual(exchange({ tag: 6 }).tag, 6);
    expectEqual(exchange({ sendTag: 10 + rank, recvTag: 10 + previous }).tag, 10 + previous);
    expectEqual(receiveInts(ctx), [-1]);
    const { source, tag, data } = exchange();
    expectEqual([source, tag], [previous, 0]);
    expectElements(data, Int32Array.of(previous));
  },

  "communication with PROC_NULL does nothing"(ctx: Context) {
    const { comm, rank, size } = ctx;
    const target = ctx.target(Int32Array, 3);
    const nowhere = { source: PROC_NULL };
    expect(Number.isInteger(PROC_NULL) && PROC_NULL < -1);
    comm.send(target.data, PROC_NULL);
    comm.ssend(target.data, PROC_NULL);
    comm.objects.send("lost", PROC_NULL);
    expect(comm.isend(target.data, PROC_NULL).test());
    const messages = [
      comm.recv(target.data, nowhere),
      comm.irecv(target.data, nowhere).wait(),
      comm.sendrecv(ctx.ints(1), PROC_NULL, target.data, nowhere),
    ];
    for (const { source, count } of messages) expectEqual([source, count], [PROC_NULL, 0]);
    for (const { source, byteLength } of [comm.probe(nowhere), comm.iprobe(nowhere)]) {
      expectEqual([source, byteLength], [PROC_NULL, 0]);
    }
    target.expect();
    expectEqual(comm.objects.recv(nowhere).data, undefined);
    if (ctx.takesArrays) expectEqual(comm.recv(Int16Array, nowhere).data, new Int16Array(0));

    const [dest, source] = [rank + 1 < size ? rank + 1 : PROC_NULL, rank ? rank - 1 : PROC_NULL];
    expectEqual(comm.sendrecv(ctx.ints(rank), dest, target.data, { source }).count, rank ? 1 : 0);
    target.expect(rank ? Int32Array.of(rank - 1) : undefined);
  },

  "a message longer than its target is TRUNCATED, and consumed"(ctx: Context) {
    const longest = ctx.lengthUpTo(Int32Array, 1_000_000);
    const pairs = [[7, 5], [3, 0], [1001, 1000], [longest, 6], [longest, longest - 1]];
    for (const [sent, room] of pairs) {
      const send = () => ctx.comm.isend(ctx.buffer(sample(Int32Array, sent, [1])).data, ctx.next);
      const whole = ctx.target(Int32Array, sent + 8);
      const target = {
        data: whole.data.subarray(0, room),
        expectGuardsIntact: () => whole.expect(target.data.toArray?.() ?? target.data),
      };
      refuse(ctx, send, target, "TRUNCATED", sent, room);
    }
  },

  "a message of another type is a MISMATCH, and consumed"(ctx: Context) {
    if (!ctx.isChecked) return;
    const { comm, next, previous } = ctx;
    for (const length of [1, 600, ctx.lengthUpTo(Float32Array, 300_000)]) {
      const send = () => comm.isend(ctx.target(Float32Array, length).data, next);
      refuse(ctx, send, ctx.target(Int32Array, length), "MISMATCH", "Float32", "Int32");
    }
    const bytes = ctx.target(Uint8Array, 100);
    const sendClamped = () => comm.isend(ctx.target(Uint8ClampedArray, 1).data, next);
    refuse(ctx, sendClamped, bytes, "MISMATCH", "Uint8Clamped", "Uint8Array");
    refuse(ctx, () => comm.objects.isend([1], next), bytes, "MISMATCH", "object", "Uint8");

    comm.send(bytes.data, next);
    expectError(() => comm.objects.recv({ source: previous }), "MISMATCH", "object", "Uint8");
    if (ctx.takesArrays) {
      comm.send(ctx.ints(1, 2), next);
      expectError(() => comm.recv(Float64Array, { source: previous }), "MISMATCH", "Int32");
    }
    expectEqual(comm.iprobe(), undefined);
  },
};
