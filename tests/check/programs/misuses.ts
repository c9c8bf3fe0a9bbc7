// Programs that must end in MISUSE. The report must name each line that ends in "// <".
import { Memory, MpiRequest } from "../../../mod.ts";
import {
  column,
  create,
  delay,
  ints,
  long,
  next,
  type Program,
  ringGraph,
  ringHalo,
} from "./kit.ts";

export const PROGRAMS: Record<string, Program> = {
  "a short send's buffer is changed"(comm) {
    const data = ints(), sending = comm.isend(data, next(comm)); // <
    data[3] = 7;
    comm.recv(ints());
    sending.wait(); // <
  },
  "a gather's own slot is changed"(comm) {
    const all = ints(3), own = all.subarray(comm.rank, comm.rank + 1);
    const gathering = comm.iallgather(own, { into: all }); // <
    own[0] = 7;
    gathering.wait();
  },
  "a pending target is sent as an object"(comm) {
    const target = ints(), receiving = comm.irecv(target); // <
    comm.objects.send(target, next(comm)); // <
    receiving.wait();
  },
  "a long send's buffer is changed"(comm) {
    const data = long(), sending = comm.isend(data, next(comm)); // <
    data[54_321] = 7;
    comm.recv(long());
    sending.wait();
  },
  async "an awaited send's odd bytes are changed"(comm) {
    const data = new Uint8Array(20).subarray(1, 12), sending = comm.isend(data, next(comm)); // <
    data[10] = 7;
    comm.recv(Uint8Array);
    await sending;
  },
  "a send's signs are flipped"(comm) {
    const data = Float64Array.of(1, 2), sending = comm.issend(data, next(comm)); // <
    data.set([-1, -2]);
    comm.recv(Float64Array);
    while (!sending.test());
  },
  "one buffer serves several sends"(comm) {
    const data = ints(), requests = [];
    for (const step of [1, 2]) requests.push(comm.isend(data.fill(step), next(comm))); // <
    for (const _ of requests) comm.recv(ints());
    MpiRequest.waitAll(requests);
  },
  "a target is changed before its message comes"(comm) {
    const target = ints(), receiving = comm.irecv(target); // <
    target[0] = 7;
    comm.barrier();
    comm.send(ints(), next(comm));
    receiving.wait();
  },
  "a target is changed after its message has come"(comm) {
    const target = ints(), receiving = comm.irecv(target); // <
    comm.ssend(ints(4, 2), next(comm));
    comm.barrier();
    target[0] = 7;
    MpiRequest.waitAny([receiving]);
  },
  "a Region that is being sent is changed"(comm) {
    const matrix = ints(16), sending = comm.isend(column(matrix, 1), next(comm)); // <
    matrix[5] = 7;
    comm.recv(ints());
    sending.wait();
  },
  "a Region that is being filled is changed"(comm) {
    const matrix = ints(16), receiving = comm.irecv(column(matrix, 1)); // <
    matrix[13] = 7;
    comm.send(ints(), next(comm));
    receiving.wait();
  },
  "a persistent send's buffer is changed"(comm) {
    const data = ints(), persistent = comm.sendInit(data, next(comm));
    const sending = persistent.start(); // <
    data[0] = 7;
    comm.recv(ints());
    sending.wait();
  },
  "a persistent receive's target is changed"(comm) {
    const target = ints(), persistent = comm.recvInit(target);
    const receiving = persistent.start(); // <
    target[0] = 7;
    comm.send(ints(), next(comm));
    receiving.wait();
  },
  "a reduction's input is changed"(comm) {
    const data = ints(), summing = comm.iallreduce(data, "sum"); // <
    data[0] = 7;
    summing.wait();
  },
  "a long reduction's result is changed"(comm) {
    const into = long(), summing = comm.iallreduce(long(), "sum", { into }); // <
    into[9] = 7;
    summing.wait();
  },
  "a broadcast's target is changed"(comm) {
    const data = ints(), casting = comm.ibcast(data); // <
    if (comm.rank === 2) data[0] = 7;
    casting.wait();
  },
  "a block at an offset is changed"(comm) {
    const into = ints(9), blocks = { into, recvCounts: [1, 1, 1], recvOffsets: [0, 3, 6] };
    const gathering = comm.iallgatherv(ints(1), blocks); // <
    into[3] = 7;
    gathering.wait();
  },
  "a bundle's member is changed"(comm) {
    const bundle = { weights: new Float32Array(8), counts: ints() };
    const summing = comm.iallreduce(bundle, "sum", { into: bundle }); // <
    bundle.counts[0] = 7;
    summing.wait();
  },
  "a halo's border is changed"(comm) {
    const cells = ints(6), exchanging = ringHalo(comm).iexchange(cells); // <
    cells[4] = 7;
    exchanging.wait();
  },
  "a halo's ghost is changed"(comm) {
    const cells = ints(6), exchanging = ringHalo(comm).iexchange(cells); // <
    cells[0] = 7;
    exchanging.wait();
  },
  "a graph's input is changed"(comm) {
    const data = ints(), gathering = ringGraph(comm).iallgather(data); // <
    data[0] = 7;
    gathering.wait();
  },
  "a part of an ialltoallw is changed"(comm) {
    const targets = [ints(), ints(), ints()];
    const swapping = comm.ialltoallw([ints(), ints(), ints()], targets); // <
    targets[next(comm)][0] = 7;
    swapping.wait();
  },
  "a write's buffer is changed"(comm, path) {
    const data = ints(), writing = create(comm, path).iwriteAt(16 * comm.rank, data); // <
    data[0] = 7;
    writing.wait();
  },
  "an iget's target is changed"(comm) {
    const into = ints(), getting = comm.allocWindow(Int32Array, 4).iget(into, next(comm)); // <
    into[0] = 7;
    getting.wait();
  },

  "two receives overlap"(comm) {
    const target = ints(6), first = comm.irecv(target.subarray(0, 4)); // <
    const second = comm.irecv(target.subarray(2)); // <
    for (const _ of [first, second]) comm.send(ints(), next(comm));
    MpiRequest.waitAll([first, second]);
  },
  "one of many receives overlaps another"(comm) {
    const all = ints(400), slice = (start: number) => all.subarray(start, start + 4);
    for (let start = 0; start < 400; start += 4) comm.irecv(slice(start)); // <
    comm.irecv(slice(301)); // <
  },
  "views of two types overlap"(comm) {
    const target = ints(), receiving = comm.irecv(target); // <
    comm.send(ints(), next(comm));
    comm.recv(new Uint8Array(target.buffer, 15)); // <
    receiving.wait();
  },
  "a row and a column are both being filled"(comm) {
    const matrix = ints(16);
    comm.irecv(column(matrix, 2)); // <
    comm.irecv(matrix.subarray(4, 8)); // <
  },
  "a buffer that is being sent is a target"(comm) {
    const data = ints(), sending = comm.isend(data, next(comm)); // <
    comm.recv(data); // <
    sending.wait();
  },
  "a target is sent on before its wait"(comm) {
    const data = ints(), receiving = comm.irecv(data); // <
    comm.send(data, next(comm)); // <
    receiving.wait();
  },
  "two collectives have one result"(comm) {
    const into = ints();
    comm.iallreduce(ints(), "sum", { into }); // <
    comm.allreduce(ints(), "max", { into }); // <
  },
  "a halo is exchanged twice at once"(comm) {
    const halo = ringHalo(comm), cells = ints(6);
    halo.iexchange(cells); // <
    halo.exchange(cells); // <
  },
  "an iget's target is put"(comm) {
    const win = comm.allocWindow(Int32Array, 8), data = ints();
    win.iget(data, next(comm)); // <
    win.put(data, next(comm), 4); // <
  },

  "memory is freed under a send"(comm) {
    const memory = Memory.alloc(Int32Array, 100_000), sending = comm.isend(memory, next(comm)); // <
    memory.free(); // <
    comm.recv(long());
    sending.wait();
  },
  "memory is freed under a receive into its array"(comm) {
    const memory = Memory.alloc(Int32Array, 4), receiving = comm.irecv(memory.array); // <
    memory.free();
    comm.send(ints(), next(comm));
    receiving.wait();
  },
  "a using block ends under a reduction"(comm) {
    const start = () => {
      using memory = Memory.alloc(Int32Array, 4);
      return comm.iallreduce(memory, "sum", { into: memory }); // <
    };
    start().wait();
  },

  "a message is never received"(comm) {
    if (comm.rank === 2) comm.send(ints(), 0, { tag: 5 }); // <
  },
  "one message of three is never received"(comm) {
    if (comm.rank === 0) { for (const step of [1, 2, 3]) comm.objects.send(step, 1); // <
     }
    if (comm.rank === 1) { for (const _ of [1, 2]) comm.objects.recv(); }
  },
  "a message is only probed"(comm) {
    comm.isend(ints(), next(comm)).wait(); // <
    comm.probe();
  },
  "a communicator is freed with a message"(comm) {
    using reversed = comm.split(0, { key: -comm.rank });
    if (reversed.rank === 0) reversed.send(ints(), 1); // <
    reversed.barrier();
  },
  "a receive is cancelled and its message sent"(comm) {
    comm.irecv(ints()).cancel();
    comm.barrier();
    comm.send(ints(), next(comm)); // <
  },
  "a send is never waited for"(comm) {
    comm.isend(ints(), next(comm)); // <
    comm.recv(ints());
  },
  "a receive that has its message is never waited for"(comm) {
    comm.irecv(ints()); // <
    comm.ssend(ints(), next(comm));
  },
  "a receive is left pending"(comm) {
    if (comm.rank === 1) comm.objects.irecv(); // <
  },
  async "a receive is left to a callback"(comm) {
    comm.irecv(ints()).then(() => {}); // <
    await delay(5);
  },
  "a request is tested once, in vain"(comm) {
    comm.irecv(ints()).test(); // <
    comm.barrier();
    comm.send(ints(), next(comm));
  },
  "waitAny leaves a request"(comm) {
    for (const _ of [1, 2]) comm.send(ints(), next(comm));
    MpiRequest.waitAny([comm.irecv(ints()), comm.irecv(ints())]); // <
  },
  "a collective is never waited for"(comm) {
    comm.ibarrier(); // <
  },
  "a persistent request is never waited for"(comm) {
    comm.sendInit(ints(), next(comm)).start(); // <
    comm.recv(ints());
  },
  "a persistent request is started twice"(comm) {
    const persistent = comm.sendInit(ints(), next(comm));
    persistent.start(); // <
    persistent.start().wait(); // <
  },
  "a put is never completed"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    win.put(ints(), next(comm)); // <
    comm.barrier();
    return win.local[0];
  },
  "a lock is never let go"(comm) {
    comm.allocWindow(Int32Array, 1).lock(comm.rank); // <
  },
};
