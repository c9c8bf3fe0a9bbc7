// Programs that must end in MISUSE for a race. The report must name each line that ends in "// <".
import { create, ints, type Program } from "./kit.ts";

export const PROGRAMS: Record<string, Program> = {
  "two puts overlap"(comm) {
    using win = comm.allocWindow(Int32Array, 8);
    if (comm.rank === 1) win.put(ints(), 0); // <
    if (comm.rank === 2) win.put(ints(), 0, 3); // <
    win.fence();
  },
  "a get meets a put"(comm) {
    const win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 0) win.get(ints(), 0); // <
    if (comm.rank === 2) win.put(ints(1), 0, 2); // <
    win.close();
  },
  "puts race in a window that is never fenced"(comm) {
    using win = comm.allocShared(Int32Array, 4);
    win.put(ints(), 1); // <
  },
  "a put meets an accumulate"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.accumulate(ints(), "sum", 0); // <
    if (comm.rank === 2) win.put(ints(), 0); // <
    win.fence();
  },
  "a get meets a fetchAndOp"(comm) {
    using win = comm.allocWindow(Float64Array, 1);
    if (comm.rank === 1) win.fetchAndOp(1, "sum", 0); // <
    if (comm.rank === 2) win.iget(new Float64Array(1), 0).wait(); // <
    win.fence();
  },
  "a message follows a put with no flush"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.put(ints(), 0); // <
    if (comm.rank === 1) comm.send(ints(), 2);
    if (comm.rank === 2) win.get(comm.recv(ints()).data, 0); // <
    win.fence();
  },
  "a barrier stands for a fence"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.accumulate(ints(), "sum", 0); // <
    comm.barrier();
    if (comm.rank === 2) win.get(ints(), 0); // <
    win.fence();
  },
  "the wrong rank is flushed"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.put(ints(), 0); // <
    win.flush(2);
    comm.barrier();
    if (comm.rank === 2) win.get(ints(), 0); // <
    win.fence();
  },
  "a get follows the message before the put's"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) {
      comm.send(ints(), 2);
      win.put(ints(), 0); // <
      win.flush();
      comm.send(ints(), 2);
    } else if (comm.rank === 2) {
      win.get(comm.recv(ints()).data, 0); // <
      comm.recv(ints());
    }
    win.fence();
  },
  "a broadcast runs against the order that is needed"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.put(ints(), 0); // <
    win.flush();
    comm.bcast(ints(), { root: 2 });
    if (comm.rank === 2) win.get(ints(), 0); // <
    win.fence();
  },
  "a get comes before the wait for its barrier"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.put(ints(), 0); // <
    win.flush();
    const barrier = comm.ibarrier();
    if (comm.rank === 2) win.get(ints(), 0); // <
    barrier.wait();
    win.fence();
  },
  "puts are made under shared locks"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    using _lock = win.lock(0, { shared: true });
    win.put(ints(), 0); // <
  },
  "one writer takes no lock"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    using _lock = comm.rank === 0 ? undefined : win.lock(0);
    win.put(ints(), 0); // <
  },
  "writers lock different parts"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    using _lock = win.lock(comm.rank);
    win.put(ints(), 0); // <
  },
  "a store meets a get"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 0) win.local[2] = 7;
    if (comm.rank === 1) win.get(ints(), 0); // <
    win.fence();
  },
  "a store meets a put"(comm) {
    const win = comm.allocWindow(Int32Array, 4);
    win.fence();
    if (comm.rank === 0) win.local[2] = 7;
    if (comm.rank === 1) win.put(ints(), 0); // <
    win.close();
  },
  "a collective reads a part that a put writes"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    if (comm.rank === 1) win.put(ints(), 0); // <
    comm.allreduce(win.local, "sum"); // <
    win.fence();
  },
  "a put follows the receive of a synchronous send"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    const receiving = comm.rank === 1 ? comm.irecv(ints()) : undefined;
    if (comm.rank === 1) win.put(ints(), 0); // <
    win.flush();
    receiving?.wait();
    if (comm.rank === 2) comm.ssend(ints(), 1);
    if (comm.rank === 2) win.get(ints(), 0); // <
    win.fence();
  },
  "ranks of a smaller communicator race"(comm) {
    using pair = comm.split(comm.rank === 0 ? 0 : 1);
    using win = pair.allocWindow(Int32Array, 4);
    win.put(ints(), 0); // <
  },

  "two writes overlap"(comm, path) {
    const file = create(comm, path);
    if (comm.rank === 0) file.writeAt(0, ints()); // <
    if (comm.rank === 2) file.writeAt(15, ints()); // <
    file.close();
  },
  "writes overlap in a file that is never closed together"(comm, path) {
    using file = create(comm, path);
    file.writeAt(3 * 2 ** 20, ints()); // <
  },
  "ranks that open a file on their own overlap"(comm, path) {
    using alone = comm.split(comm.rank);
    using file = create(alone, path);
    file.writeAt(0, ints()); // <
  },
  "the parts of a collective write overlap"(comm, path) {
    using file = create(comm, path);
    file.writeAtAll(4 * comm.rank, ints()); // <
    file.sync();
  },
  "views overlap by a column"(comm, path) {
    using file = create(comm, path);
    const subarray = { shape: [2, 4], start: [0, comm.rank], count: [2, 2] };
    file.setView({ type: Int32Array, subarray });
    file.writeAtAll(0, ints()); // <
  },
  "a message follows a write that is still pending"(comm, path) {
    using file = create(comm, path);
    const writing = comm.rank === 0 ? file.iwriteAt(0, ints()) : undefined; // <
    comm.barrier();
    if (comm.rank === 1) file.writeAt(0, ints()); // <
    writing?.wait();
  },
};
