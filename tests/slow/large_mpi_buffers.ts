// `deno task test:large-mpi`: buffers of more than 2^31 elements through each installed libmpi.
// It needs 10 GiB of memory.
import { deepStrictEqual } from "node:assert";
import { type Communicator, launch } from "../../mod.ts";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { succeeded } from "../support/subprocess.ts";

const LENGTH = 2 ** 31 + 12345;
/** Both ends, and both sides of each place where a count could wrap or a piece end. */
const PROBES = [0, 2 ** 30 - 1, 2 ** 30, 2 ** 31 - 2, 2 ** 31 - 1, 2 ** 31, LENGTH - 1];

export default function main(comm: Communicator) {
  const buffer = new Uint8Array(LENGTH + 3), data = buffer.subarray(0, LENGTH);
  const isFirst = comm.rank === 0, counts = [LENGTH, 3];
  const calls: Record<string, () => Uint8Array | void> = {
    "send": () => isFirst ? comm.send(data, 1) : comm.recv(data).data,
    "irecv, posted first": () => {
      const request = isFirst ? undefined : comm.irecv(data);
      comm.barrier();
      return request ? request.wait().data : comm.isend(data, 1).wait();
    },
    "irecv of unknown length": () => {
      const request = isFirst ? undefined : comm.irecv(Uint8Array);
      comm.barrier();
      return request ? request.wait().data : comm.send(data, 1);
    },
    "bcast": () => comm.bcast(data),
    "reduce": () => comm.reduce(data, "max", { root: 1, into: data }),
    "gatherv": () => {
      const own = isFirst ? data : new Uint8Array(3);
      return comm.gatherv(own, { root: 1, into: buffer })?.data.subarray(0, LENGTH);
    },
    "ialltoallv": () => {
      const [own, into] = isFirst ? [buffer, new Uint8Array(3)] : [new Uint8Array(0), data];
      // The long block lies after the short one, so its end is past what an int can say.
      if (isFirst) buffer.copyWithin(3, 0, LENGTH);
      return comm.ialltoallv(own, isFirst ? counts.toReversed() : [0, 0], { into }).wait().data;
    },
  };
  for (const [round, [name, call]] of Object.entries(calls).entries()) {
    const marks = PROBES.map((_, i) => 10 * round + i + 1), start = performance.now();
    for (const [i, at] of PROBES.entries()) data[at] = isFirst ? marks[i]! : 0;
    const result = call() as Uint8Array;
    if (isFirst) continue;
    deepStrictEqual([name, result.length, PROBES.map((at) => result[at])], [name, LENGTH, marks]);
    console.log(`  ${name}: ${((performance.now() - start) / 1000).toFixed(1)} s`);
  }
}

if (import.meta.main && Deno.args[0] === "rank") await launch(import.meta.url);
else if (import.meta.main) {
  for (const library of [OPEN_MPI, MPICH]) {
    if (library.missing) throw new Error(`Cannot test long buffers: ${library.missing}`);
    const options = { deadlineMs: 600_000 };
    const outcome = await library.job(2, "tests/slow/large_mpi_buffers.ts", ["rank"], options);
    console.log(`${library.name}\n${succeeded(outcome).stdout}`);
  }
}
