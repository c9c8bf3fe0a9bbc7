// Prints how many copies of a 1 GiB table eight ranks hold once all have read it, by the kernel's
// count of each process's share of its pages.
import { type Communicator, launch } from "../../../mod.ts";

const BYTES = 2 ** 30;

function jobBytes(comm: Communicator): number {
  comm.barrier();
  const kib = /^Pss:\s+(\d+)/m.exec(Deno.readTextFileSync("/proc/self/smaps_rollup"))![1];
  return comm.allreduce(1024 * Number(kib), comm.backend === "threads" ? "max" : "sum");
}

export default function main(comm: Communicator) {
  const before = jobBytes(comm);
  using table = comm.allocShared(Float64Array, BYTES / 8 / comm.size);
  table.local.fill(1);
  table.fence();
  const { array } = table;
  for (let i = 0; i < array.length; i += 512) if (array[i] !== 1) throw new Error("Wrong result");
  const copies = (jobBytes(comm) - before) / BYTES;
  if (comm.rank === 0) console.log(`shared-table ${copies}`);
}

if (import.meta.main) await launch(import.meta.url, { ranks: 8 });
