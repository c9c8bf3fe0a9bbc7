// On the library of counting.c. Prints, as JSON, the most names, messages and bytes that each step
// costs any rank.
import { type Communicator, Pool } from "../../../mod.ts";

const LONG = 2 ** 13;
/** A rank that waits long sends queries, so the cheapest try counts. */
const TRIES = 3;

const { counted } = Deno.dlopen(Deno.env.get("MPI4DENO_LIBMPI"), {
  counted: { parameters: ["i32"], result: "i32" },
}).symbols;
const read = () => Int32Array.of(0, 1, 2).map(counted);
const since = (before: Int32Array) => read().map((count, i) => count - before[i]);

const STEPS: Record<string, (comm: Communicator) => unknown> = {
  "`sendrecv`, 8 B": (comm) =>
    comm.sendrecv(new Float64Array(1), (comm.rank + 1) % comm.size, Float64Array),
  "`barrier`": (comm) => comm.barrier(),
  "`allreduce`, 8 B": (comm) => comm.allreduce(1, "sum"),
  "`bcast`, 8 B": (comm) => comm.bcast(new Float64Array(1)),
  "`reduce`, 8 B": (comm) => comm.reduce(1, "sum"),
  "Before a long `allreduce`": (comm) => comm.allreduce(new Float64Array(LONG), "sum"),
  "Before a long `alltoallv`": (comm) => {
    const counts = new Array(comm.size).fill(LONG / 8);
    comm.alltoallv(new Float64Array(comm.size * LONG / 8), counts, { recvCounts: counts });
  },
  "Before a `dup`": (comm) => comm.dup().free(),
};

export function nothing() {}

export function report(comm: Communicator, outside: Record<string, Int32Array>) {
  const costs = Object.entries(outside);
  for (const [name, step] of Object.entries(STEPS)) {
    const tries = Array.from({ length: TRIES }, () => {
      comm.barrier();
      const before = read();
      step(comm);
      return since(before);
    });
    costs.push([name, tries.sort((a, b) => a[1] - b[1])[0]]);
  }
  const most = costs.map(([name, cost]) => [name, [...comm.allreduce(cost, "max")]]);
  if (comm.rank === 0) console.log(JSON.stringify(Object.fromEntries(most)));
}

if (import.meta.main) {
  await using pool = await Pool.start(import.meta.url);
  const rollCall = read();
  await pool.run("nothing");
  await pool.run("report", [{ "The roll call": rollCall, "Ending a call": since(rollCall) }]);
}
