// Programs that look wrong and are not. Each returns what must be the same without the checker.
import { Memory, MpiRequest, PROC_NULL } from "../../../mod.ts";
import { pause } from "../../conformance/context.ts";
import {
  column,
  create,
  delay,
  ints,
  long,
  next,
  over4KiB,
  previous,
  type Program,
  ringGraph,
  ringHalo,
} from "./kit.ts";

/** Longer than it takes to be found stuck. */
const WHILE_MS = 700;

export const PROGRAMS: Record<string, Program> = {
  "every rank sends 4 KiB first"(comm) {
    comm.send(ints(1024), next(comm));
    return comm.recv(Int32Array).count;
  },
  "a rank sends a long message to itself first"(comm) {
    comm.send(long(), comm.rank);
    return comm.recv(Int32Array).count;
  },
  "long messages go round in place"(comm) {
    const data = long().fill(comm.rank);
    return comm.sendrecv(data, next(comm), data).data[9];
  },
  "receives take any source"(comm) {
    if (comm.rank > 0) return comm.send(over4KiB().fill(comm.rank), 0);
    return comm.recv(Int32Array).data[0] + comm.recv(Int32Array).data[0];
  },
  "one rank computes while the others wait"(comm) {
    if (comm.rank === 2) pause(WHILE_MS);
    comm.sendrecv(long(), next(comm), long());
    return comm.allreduce(1, "sum");
  },
  async "every rank awaits, and one has a timer"(comm) {
    const timer = comm.rank === 1 && delay(WHILE_MS).then(() => comm.send(ints(), 2));
    await comm.irecv(ints());
    if (comm.rank !== 1) comm.send(ints(), next(comm));
    await timer;
  },
  "ranks return while one works on"(comm) {
    if (comm.rank === 1) pause(WHILE_MS);
  },
  "a rank waits for a lock whose holder computes"(comm) {
    using win = comm.allocWindow(Int32Array, 1);
    using _lock = win.lock(0);
    if (win.fetchAndOp(1, "sum", 0) === 0) pause(WHILE_MS);
  },
  "one buffer is sent to all at once, and read meanwhile"(comm) {
    const data = long(), sends = [0, 1, 2].map((dest) => comm.isend(data, dest));
    const total = comm.allreduce(data, "sum")[0];
    for (const source of [0, 1, 2]) comm.recv(long(), { source });
    MpiRequest.waitAll(sends);
    return total;
  },
  "receives fill neighbouring slices"(comm) {
    const all = ints(100, 0),
      receives = Array.from(all, (_, i) => comm.irecv(all.subarray(i, i + 1)));
    for (let i = 0; i < 100; i++) comm.send(ints(1, i), next(comm));
    for (const _ of MpiRequest.completed(receives));
    return [...all];
  },
  "columns interleave, and the others are changed"(comm) {
    const matrix = ints(16, comm.rank), last = column(matrix, 3);
    const requests = [comm.irecv(last), comm.irecv(column(matrix, 2))];
    for (const _ of requests.slice()) requests.push(comm.isend(column(matrix, 0), next(comm)));
    matrix[5] = 7;
    return [MpiRequest.waitAll(requests)[0].data === last, [...matrix]];
  },
  "a short message leaves the rest of its target"(comm) {
    const target = ints(6, 9), receiving = comm.irecv(target);
    comm.send(ints(2), next(comm));
    const { data } = receiving.wait();
    return [data.buffer === target.buffer, data.length, [...target]];
  },
  "a buffer is used again after each way of waiting"(comm) {
    const data = ints(),
      ways = [(request) => request.wait(), (request) => MpiRequest.waitAny([request])];
    ways.push((request) => MpiRequest.waitAll([request]), (request) => {
      while (!request.test()) pause(0.1);
    });
    return ways.map((wait, step) => {
      wait(comm.isend(data.fill(step), next(comm)));
      wait(comm.irecv(data.fill(-1)));
      return data[0];
    });
  },
  async "a buffer is used again in a callback"(comm) {
    const data = ints(), sent = comm.isend(data, next(comm)).finally(() => data.fill(5));
    await Promise.all([sent, comm.irecv(ints()).catch(() => {})]);
    return data[0];
  },
  "a receive is cancelled, and its target used again"(comm) {
    const target = ints();
    comm.irecv(target, { tag: 9 }).cancel();
    return comm.sendrecv(ints(4, 3), next(comm), target, { tag: 1 }).data[0];
  },
  "requests with PROC_NULL share a buffer"(comm) {
    const data = ints(), nowhere = { source: PROC_NULL };
    const requests = [
      comm.irecv(data, nowhere),
      comm.irecv(data, nowhere),
      comm.isend(data, PROC_NULL),
    ];
    data.fill(2);
    return MpiRequest.waitAll(requests).length;
  },
  "an object is changed after its isend"(comm) {
    const value = { data: over4KiB() }, sending = comm.objects.isend(value, next(comm));
    value.data.fill(7);
    const { data } = comm.objects.recv();
    sending.wait();
    return data.data[0];
  },
  "a message that is too long is refused and caught"(comm) {
    comm.send(ints(), next(comm), { tag: 3 });
    try {
      comm.recv(ints(1));
    } catch (error) {
      return error.code;
    }
  },
  "persistent requests are started in every step"(comm) {
    const [data, target] = [ints(), ints()];
    using sending = comm.sendInit(data, next(comm)), receiving = comm.recvInit(target);
    using _unused = comm.recvInit(target);
    return [1, 2, 3].map((step) => {
      data.fill(step);
      MpiRequest.waitAll([receiving.start(), sending.start()]);
      return target[0];
    });
  },
  "a communicator is freed under its requests"(comm) {
    const other = comm.dup(), requests = [other.irecv(Int32Array), other.isend(long(), next(comm))];
    other.free();
    return MpiRequest.waitAll(requests)[0].count;
  },
  "memory is freed after its wait, and another block meanwhile"(comm) {
    using memory = Memory.alloc(Int32Array, 4).copyFrom(ints());
    const summing = comm.iallreduce(memory, "sum", { into: memory });
    Memory.alloc(Int32Array, 4).free();
    return [summing.wait() === memory, memory.array[0]];
  },
  "collectives are waited for in different orders"(comm) {
    using other = comm.dup();
    const starts = [() => comm.ibcast(ints(4, comm.rank)), () => other.iscan(ints(), "sum")];
    const requests = (comm.rank === 1 ? starts.reverse() : starts).map((start) => start());
    return requests.reverse().map((request) => request.wait()[0]);
  },
  "an into that is not the root's is changed"(comm) {
    const into = ints(), summing = comm.ireduce(ints(), "sum", { into });
    if (comm.rank > 0) into.fill(7);
    summing.wait();
    return into[0];
  },
  "two gathers interleave by their offsets"(comm) {
    const into = ints(9, 0), recvCounts = [1, 1, 1];
    const requests = [0, 1].map((i) =>
      comm.iallgatherv(ints(1, 5 + i), { into, recvCounts, recvOffsets: [i, 3 + i, 6 + i] })
    );
    into[2] = 7;
    return [MpiRequest.waitAll(requests)[1].data === into, [...into]];
  },
  "a bundle is summed in place"(comm) {
    const bundle = { weights: Float32Array.of(1, 2), counts: long() };
    return [comm.iallreduce(bundle, "sum", { into: bundle }).wait() === bundle, bundle.counts[5]];
  },
  "a halo's interior is changed during its exchange"(comm) {
    const cells = ints(6, comm.rank), exchanging = ringHalo(comm).iexchange(cells);
    cells[2] = cells[3] = cells[1] + 7;
    exchanging.wait();
    return [...cells];
  },
  "a graph's edges run one way"(comm) {
    const into = ints();
    return [ringGraph(comm).ialltoall(ints(4, comm.rank), { into }).wait() === into, into[0]];
  },

  "all ranks read and accumulate in one place"(comm) {
    using win = comm.allocWindow(Int32Array, 8);
    win.get(ints(), 0, 4);
    win.accumulate(ints(), "sum", 0);
    win.fetchAndOp(1, "max", 0);
    win.compareExchange(99, 0, 0);
    win.fence();
    return [...win.local];
  },
  "fences part stores, puts and gets"(comm) {
    using win = comm.allocWindow(Int8Array, 9);
    win.local.fill(comm.rank);
    win.fence();
    win.put(new Int8Array(12).fill(5).subarray(1, 9), next(comm), 1);
    win.local[0] = 7;
    win.fence();
    const seen = win.get(new Int8Array(9), previous(comm));
    win.close();
    return [...seen];
  },
  "a synchronous send, and then a subset, order two puts"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    const put = (rank: number) => comm.rank === rank && (win.put(ints(4, rank), 0), win.flush());
    put(0);
    if (comm.rank === 0) comm.recv(ints());
    if (comm.rank === 1) comm.ssend(ints(), 0);
    put(1);
    if (comm.rank > 0) comm.subset([1, 2]).free();
    put(2);
    win.fence();
    return comm.allreduce(win.local, "sum")[0];
  },
  "a short message that orders a put ends before a long one"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    const request = comm.rank === 0
      ? comm.irecv(long(), { source: 1 })
      : comm.isend(long(), comm.rank === 1 ? 0 : PROC_NULL);
    if (comm.rank === 0) comm.recv(ints());
    if (comm.rank < 2) win.put(ints(), 0);
    win.flush();
    if (comm.rank === 1) comm.send(ints(), 0);
    request.wait();
  },
  "a graph's long and short calls are under way together"(comm) {
    using graph = ringGraph(comm);
    const requests = [graph.ialltoall(long()), graph.iallgather(ints()), graph.ialltoall(ints())];
    return MpiRequest.waitAll(requests).map(({ length }) => length);
  },
  "ranks that open a file on their own take turns"(comm, path) {
    using alone = comm.split(comm.rank);
    if (comm.rank > 0) comm.recv(ints());
    using file = create(alone, path);
    file.writeAt(0, ints());
    if (comm.rank < 2) comm.send(ints(), next(comm));
  },
  "a barrier parts a store from a put"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    win.local.fill(7);
    comm.barrier();
    win.put(ints(2), next(comm));
    win.flush();
    comm.barrier();
    win.local[0]++;
    win.fence();
    return [...win.local];
  },
  "a message through a rank outside the window orders two puts"(comm) {
    using pair = comm.split(comm.rank === 1 ? 1 : 0);
    using win = pair.allocWindow(Int32Array, 4);
    if (comm.rank > 0) comm.irecv(ints()).wait();
    win.put(ints(4, comm.rank), 0);
    win.flush(0);
    if (comm.rank < 2) comm.send(ints(), comm.rank + 1);
    win.fence();
    return win.local[0];
  },
  "collectives on two communicators order a put and a get"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    using first = comm.split(comm.rank >> 1), second = comm.split(comm.rank + 1 >> 1);
    if (comm.rank === 0) win.put(ints(), 1);
    win.flush();
    first.ibcast(ints()).wait();
    second.reduce(1, "sum", { root: second.size - 1 });
    return comm.rank === 2 && win.get(ints(4, 0), 1)[0];
  },
  "locks order updates, by calls and by indexing"(comm) {
    using win = comm.allocWindow(Int32Array, 1);
    for (const _ of [1, 2, 3]) {
      {
        using _lock = win.lock(0);
        if (comm.rank === 0) win.local[0]++;
        else win.put(ints(1, win.get(ints(1), 0)[0] + 1), 0);
      }
      using _shared = win.lock(0, { shared: true });
      win.get(ints(1), 0);
    }
    win.fence();
    return win.local[0];
  },
  "a lock made of atomics orders updates"(comm) {
    using win = comm.allocWindow(Int32Array, 2);
    while (win.compareExchange(0, 1, 0) !== 0) pause(0.1);
    win.put(ints(1, win.get(ints(1), 1, 1)[0] + 1), 1, 1);
    win.flush();
    win.fetchAndOp(0, "replace", 0);
    win.fence();
    return [...win.local];
  },
  "a flag that is accumulated publishes a put"(comm) {
    using win = comm.allocWindow(Int32Array, 2);
    win.put(ints(1, comm.rank), next(comm), 1);
    win.flush();
    win.accumulate(ints(1), "sum", next(comm));
    win.flush();
    while (win.fetchAndOp(0, "sum", comm.rank) === 0) pause(0.1);
    const seen = [...win.get(ints(2), comm.rank)];
    win.fence();
    return seen;
  },
  "ranks write columns of a file"(comm, path) {
    using file = create(comm, path);
    const subarray = { shape: [4, 3], start: [0, comm.rank], count: [4, 1] };
    file.setView({ type: Int32Array, subarray });
    file.writeAt(0, ints());
    file.writeAtAll(0, ints(4, comm.rank));
    file.close();
  },
  "writes to one place follow a sync, a message or a collective write"(comm, path) {
    using file = create(comm, path);
    file.writeOrdered(ints());
    if (comm.rank === 2) file.iwriteAt(0, ints());
    file.sync();
    if (comm.rank > 0) comm.recv(ints());
    file.writeAt(0, ints(4, comm.rank));
    if (comm.rank < 2) comm.send(ints(), comm.rank + 1);
    file.sync();
    const into = ints();
    return [file.ireadAt(0, into).wait(), into[0]];
  },
};
