// Programs that must end in DEADLOCK. The report must name each line that ends in "// <".
import { MpiRequest } from "../../../mod.ts";
import {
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

export const PROGRAMS: Record<string, Program> = {
  "every rank receives first"(comm) {
    comm.recv(ints(), { source: previous(comm) }); // <
    comm.send(ints(), next(comm));
  },
  "every rank sends synchronously first"(comm) {
    comm.ssend(ints(), next(comm)); // <
    comm.recv(ints());
  },
  "every rank sends a long message first"(comm) {
    comm.send(long(), next(comm)); // <
    comm.recv(long());
  },
  "every rank sends just over 4 KiB first"(comm) {
    comm.send(over4KiB(), next(comm)); // <
    comm.recv(over4KiB());
  },
  "every rank sends a long object first"(comm) {
    comm.objects.send("x".repeat(5000), next(comm)); // <
    comm.objects.recv();
  },
  "every rank waits for its isend first"(comm) {
    comm.isend(over4KiB(), next(comm)).wait(); // <
    comm.recv(over4KiB());
  },
  async "every rank awaits its isend first"(comm) {
    await comm.isend(long(), next(comm)); // <
    comm.recv(long());
  },
  "two sends are received in the other order"(comm) {
    if (comm.rank === 0) { for (const tag of [1, 2]) comm.send(over4KiB(), 1, { tag }); }
    if (comm.rank === 1) {
      comm.recv(over4KiB(), { tag: 2 }); // <
      comm.recv(over4KiB(), { tag: 1 });
    }
  },
  "a send comes before a barrier and its receive after"(comm) {
    if (comm.rank === 0) comm.send(over4KiB(), 1); // <
    comm.barrier(); // <
    if (comm.rank === 1) comm.recv(over4KiB());
  },
  "a receive has no send"(comm) {
    if (comm.rank === 2) comm.recv(ints(), { source: 0 }); // <
  },
  "the tags differ"(comm) {
    if (comm.rank === 0) comm.send(ints(), 1, { tag: 1 }); // <
    if (comm.rank === 1) comm.recv(ints(), { tag: 2 }); // <
  },
  "the communicators differ"(comm) {
    using other = comm.dup(); // <
    if (comm.rank === 0) comm.send(ints(), 1); // <
    if (comm.rank !== 1) return;
    const receiving = other.irecv(ints()); // <
    receiving.wait(); // <
  },
  "a wildcard takes the message of a later receive"(comm) {
    if (comm.rank === 1) comm.send(ints(), 0);
    if (comm.rank !== 0) return;
    comm.recv(ints());
    comm.recv(ints(), { source: 1 }); // <
  },
  "a long send has no receive"(comm) {
    if (comm.rank === 1) comm.send(long(), 2); // <
  },
  "a rank waits for itself"(comm) {
    if (comm.rank === 1) comm.ssend(ints(), 1); // <
  },
  "a probe has no message"(comm) {
    comm.probe({ source: next(comm) }); // <
  },
  "sendrecv goes the wrong way round"(comm) {
    comm.sendrecv(ints(), next(comm), ints(), { source: next(comm) }); // <
  },
  "waitAll has a receive too many"(comm) {
    MpiRequest.waitAll([comm.isend(ints(), next(comm)), comm.irecv(ints()), comm.irecv(ints())]); // <
  },
  "waitAny has nothing that can end"(comm) {
    MpiRequest.waitAny([comm.irecv(ints(), { tag: 1 }), comm.irecv(ints(), { tag: 2 })]); // <
  },
  async "every rank awaits a receive, after a timer"(comm) {
    await delay(20);
    await comm.irecv(ints(), { source: next(comm) }); // <
  },
  "a persistent send is never started"(comm) {
    using _sending = comm.sendInit(ints(), next(comm));
    comm.recvInit(ints()).start().wait(); // <
  },
  "one rank skips a barrier"(comm) {
    if (comm.rank !== 1) comm.barrier(); // <
  },
  "only the root broadcasts"(comm) {
    if (comm.rank === 0) comm.bcast(ints()); // <
  },
  "the root skips a reduction"(comm) {
    if (comm.rank !== 0) comm.reduce(ints(), "sum"); // <
  },
  "a receive comes before a barrier and its send after"(comm) {
    if (comm.rank === 0) comm.recv(ints()); // <
    comm.barrier(); // <
    if (comm.rank === 1) comm.send(ints(), 0);
  },
  "a broadcast must not wait"(comm) {
    if (comm.rank === 1) comm.recv(ints()); // <
    comm.bcast(ints()); // <
    if (comm.rank === 0) comm.send(ints(), 1);
  },
  "a gather must not wait"(comm) {
    if (comm.rank === 0) comm.recv(ints()); // <
    comm.gather(ints()); // <
    if (comm.rank === 1) comm.send(ints(), 0);
  },
  "a scan must not wait"(comm) {
    if (comm.rank === 2) comm.recv(ints()); // <
    comm.scan(1, "sum"); // <
    if (comm.rank === 0) comm.send(ints(), 2);
  },
  "a nonblocking broadcast must not wait"(comm) {
    if (comm.rank === 1) comm.recv(ints()); // <
    comm.ibcast(ints()).wait(); // <
    if (comm.rank === 0) comm.send(ints(), 1);
  },
  "a broadcast of an object must not wait"(comm) {
    if (comm.rank === 1) comm.recv(ints()); // <
    comm.objects.bcast("settings"); // <
    if (comm.rank === 0) comm.send(ints(), 1);
  },
  "broadcasts on two communicators cross"(comm) {
    using other = comm.dup();
    for (const each of comm.rank === 0 ? [comm, other] : [other, comm]) each.bcast(ints()); // <
  },
  "a graph's sender must not wait"(comm) {
    using graph = comm.graph({ dests: comm.rank === 0 ? [1] : [] });
    if (comm.rank === 1) comm.recv(ints()); // <
    graph.allgather(ints()); // <
    if (comm.rank === 0) comm.send(ints(), 1);
  },
  "one rank skips a halo's exchange"(comm) {
    const halo = ringHalo(comm);
    if (comm.rank !== 0) halo.exchange(ints(6)); // <
  },
  "one rank skips a graph's collective"(comm) {
    const graph = ringGraph(comm);
    if (comm.rank !== 0) graph.alltoall(ints()); // <
  },
  "one rank skips a split"(comm) {
    if (comm.rank !== 2) comm.split(0); // <
  },
  "a rank of a smaller communicator skips its barrier"(comm) {
    const pair = comm.split(comm.rank >> 1);
    if (comm.rank === 0) pair.barrier(); // <
    comm.barrier(); // <
  },
  "one rank skips a collective write"(comm, path) {
    const file = create(comm, path);
    if (comm.rank !== 0) file.writeAtAll(16 * comm.rank, ints()); // <
  },
  "one rank skips a fence"(comm) {
    const win = comm.allocWindow(Int32Array, 4);
    if (comm.rank !== 0) win.fence(); // <
  },
  "locks are taken in a cycle"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    using _own = win.lock(comm.rank);
    comm.barrier();
    using _other = win.lock(next(comm)); // <
  },
  "a lock is held across a barrier"(comm) {
    using win = comm.allocWindow(Int32Array, 4);
    using _lock = win.lock(0); // <
    comm.barrier(); // <
  },
};
