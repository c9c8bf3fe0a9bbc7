import { type Communicator, MpiRequest } from "../../../mod.ts";

export default function main(comm: Communicator, path: string) {
  const peer = 1 - comm.rank;
  if (comm.rank === 0) comm.send(new Float64Array(5), 1, { tag: 7 });
  else comm.recv(new Float64Array(100));
  MpiRequest.waitAll([comm.irecv(Int16Array), comm.isend(new Int16Array(3), peer, { tag: 2 })]);
  comm.sendrecv(new Uint8Array(9), peer, Uint8Array, { tag: 4 });
  comm.allreduce(new Float32Array(256), "sum");
  comm.allreduce(1, "max");
  comm.ibcast(new Uint8Array(16), { root: 1 }).wait();
  comm.scatter(comm.rank === 0 ? new Int32Array(8) : undefined, new Int32Array(4));
  comm.objects.bcast(comm.rank === 0 ? "abc" : undefined);
  using copy = comm.dup();
  using file = copy.openFile(path, { write: true, create: true });
  file.writeAtAll(4 * comm.rank, new Uint8Array(4));
  try {
    comm.send(null as never, 5);
  } catch {
    // The trace should show it.
  }
}

/** Rank 1 stays inside a call, in a user's operation, while rank 0 waits for it and times out. */
export function stuck(comm: Communicator) {
  const pause = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2500);
  if (comm.objects.reduce("", pause, { root: 1 })) return;
  comm.recv(Uint8Array, { source: 1, tag: 7 });
}

export function many(comm: Communicator, calls: number) {
  for (let tag = 0; tag < calls; tag++) comm.iprobe({ tag });
}

/** A wrapper lacks the name of the method that it stands for. */
export function unwrappedMethods(comm: Communicator) {
  return [comm, comm.objects].map(Object.getPrototypeOf).flatMap((prototype) =>
    Object.entries(Object.getOwnPropertyDescriptors(prototype))
      .filter(([key, { value, get }]) => get || value.name === key).map(([key]) => key)
  );
}

/** Rank 0's receive ends while its own large value is still being sent. */
export function crossObjects(comm: Communicator) {
  let reads = 0;
  const value = {
    get array() {
      reads++;
      return new Float64Array(10_000).fill(comm.rank);
    },
  };
  const incoming = comm.rank === 0 ? comm.objects.irecv() : void comm.probe();
  comm.objects.send(value, 1 - comm.rank);
  const { data } = incoming?.wait() ?? comm.objects.recv();
  comm.objects.allgather(value);
  comm.objects.allreduce("x".repeat(100), (left) => left);
  return [[...new Set(data.array)], reads];
}

export async function spans(comm: Communicator) {
  const grid = comm.cartesian([1]);
  const size = comm.span("outer", () => grid.sub([true]).comm.size);
  return [size, await comm.span("awaited", async () => (await null, comm.allreduce(2, "sum")))];
}
