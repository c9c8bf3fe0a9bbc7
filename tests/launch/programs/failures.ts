// Runs failing jobs, in lanes side by side, and prints how each ended as a line of JSON. The scenarios
// come as JSON on standard input. It never calls Deno.exit: the process must end by itself.
import { type Communicator, launch, MpiError, Pool } from "../../../mod.ts";
import { pause } from "../../conformance/context.ts";
import { FAULTS, Watch } from "./faults.ts";

/** Keeps a rank busy with transfers to and from every other. */
function exchange(comm: Communicator, data: Float64Array, target: Float64Array) {
  const { rank, size } = comm;
  comm.sendrecv(data, (rank + 1) % size, target, { source: (rank + size - 1) % size });
  comm.allreduce(data, "sum", { into: target });
}

/** How the victim's call differs from `reduce(Float32Array, "sum", { root: 0 })`. */
const DISAGREEMENTS = {
  operation: (comm, length) => comm.gather(new Float32Array(length)),
  root: (comm, length) => comm.reduce(new Float32Array(length), "sum", { root: 1 }),
  type: (comm, length) => comm.reduce(new Int32Array(length), "sum"),
  length: (comm, length) => comm.reduce(new Float32Array(length + 1), "sum"),
  reduction: (comm, length) => comm.reduce(new Float32Array(length), "max"),
};

/** What the report of each must say. */
export const PASSED = (length: number) => ({
  operation: ["reduce", "gather"],
  root: ["root 0", "root 1"],
  type: ["Float32Array", "Int32Array"],
  length: [`${length}`, `${length + 1}`],
  reduction: ["sum", "max"],
});

// The tests find the line of each call by its comment.
const STUCK_CALLS = {
  recv: (comm, data, peer) => comm.recv(data, { source: peer, tag: 7 }), // line of recv
  ssend: (comm, data, peer) => comm.ssend(data, peer, { tag: 7 }), // line of ssend
  probe: (comm, _data, peer) => comm.probe({ source: peer, tag: 7 }), // line of probe
  irecv: (comm, data, peer) => comm.irecv(data, { source: peer, tag: 7 }).wait(), // line of irecv
  allreduce: (comm, data) => comm.allreduce(data, "sum"), // line of allreduce
};

const NEVER_RETURNS = {
  spins() {
    while (true) Math.random();
  },
  sleeps: () => pause(Infinity),
  awaits: () => new Promise(() => setInterval(() => {}, 50)),
};

const SLOW_WORK = {
  computes(milliseconds: number) {
    for (const end = Date.now() + milliseconds; Date.now() < end;) Math.random();
  },
  sleeps: pause,
  awaits: (milliseconds: number) => new Promise((done) => setTimeout(done, milliseconds)),
  // Every rank is then waiting for the library, yet a timer will free them.
  async "awaits a request"(milliseconds: number, comm: Communicator) {
    setTimeout(() => comm.objects.send("wake up", comm.rank), milliseconds);
    await comm.objects.irecv();
  },
};

/** What the ranks do in each row of the failure table. `how` picks the variant. */
const ROWS = {
  async fault(comm, { how, victim, length }, watch) {
    const [data, target] = [new Float64Array(length).fill(1), new Float64Array(length)];
    for (let step = 0; comm.rank !== victim || step < 3; step++) exchange(comm, data, target);
    // The victim leaves buffers of its own in the hands of its peers.
    comm.irecv(new Float64Array(length), { source: (victim + comm.size - 1) % comm.size });
    comm.isend(new Float64Array(length), (victim + 1) % comm.size);
    watch.mark();
    await FAULTS[how](comm, watch);
  },

  async bystander(comm, { how, victim, length }, watch) {
    const role = (comm.rank - victim + comm.size) % comm.size;
    const data = new Float64Array(length);
    if (role === 1) comm.isend(data, victim);
    watch.meet(comm.size);
    if (role === 1) await NEVER_RETURNS[how]();
    if (role === 2) comm.recv(data);
    comm.irecv(data).test();
    watch.mark();
    FAULTS.throw();
  },

  mismatch(comm, { how, victim, length }) {
    exchange(comm, new Float64Array(length), new Float64Array(length));
    if (comm.rank === victim) DISAGREEMENTS[how](comm, length);
    else comm.reduce(new Float32Array(length), "sum");
  },

  /** The victim returns, and the others wait for it. */
  abandoned(comm, { how, victim, length }, watch) {
    exchange(comm, new Float64Array(length), new Float64Array(length));
    watch.mark();
    if (comm.rank !== victim) STUCK_CALLS[how](comm, new Float64Array(length), victim);
  },

  /** The victim waits for the next rank, and the others wait in a collective. */
  crossed(comm, { how, victim, length }, watch) {
    comm.barrier();
    watch.mark();
    const call = STUCK_CALLS[comm.rank === victim ? how : "allreduce"];
    call(comm, new Float64Array(length), (victim + 1) % comm.size);
  },

  async late(comm, { how, victim, length }, watch) {
    const data = new Float64Array(length);
    watch.meet(comm.size);
    if (comm.rank === victim) return watch.waitForEnd();
    watch.mark();
    if (how === "await") await comm.irecv(data, { source: victim });
    else STUCK_CALLS[how](comm, data, victim);
  },

  leftover(comm, { how, victim, length, tag }) {
    const [data, next] = [new Float64Array(length), (victim + 1) % comm.size];
    if (comm.rank === victim && how === "irecv") comm.irecv(data, { source: next, tag });
    else if (comm.rank === victim) comm[how](data, next, { tag });
  },

  async slow(comm, { how, victim, length }) {
    if (comm.rank === victim) await SLOW_WORK[how](2200, comm);
    return comm.bcast(new Float64Array(length).fill(comm.rank), { root: victim }).at(-1);
  },
};

export default async function main(comm: Communicator, scenario, words: BigInt64Array) {
  const watch = new Watch(words);
  try {
    return await ROWS[scenario.row](comm, scenario, watch);
  } catch (error) {
    if (error.code === "ABORTED") watch.noteAborted(comm.rank);
    throw error;
  }
}

function summarize(error: unknown) {
  if (!(error instanceof Error)) return error;
  const { name, message, stack, code, rank, exitCode, cause } = error;
  const isMpiError = error instanceof MpiError;
  return { name, message, stack, code, rank, exitCode, isMpiError, cause: summarize(cause) };
}

const RANKS = 3;

async function runScenario(scenario, timeout?: number, pool?: Pool) {
  const watch = new Watch();
  const [signal, args] = [watch.signal(), [scenario, watch.words]];
  const job = pool?.run("default", args, { signal }) ??
    launch(import.meta.url, { ranks: RANKS, timeout, signal, args });
  const outcome = await job.then(
    (results) => ({ results }),
    (error) => ({ error: summarize(error), delayMs: watch.sinceMark() }),
  );
  watch.end();
  return { scenario, ...outcome, unaborted: await watch.unaborted(scenario.waiting ?? []) };
}

async function runLane({ inPool, timeout, scenarios }) {
  await using pool = inPool
    ? await Pool.start(import.meta.url, { ranks: RANKS, timeout })
    : undefined;
  const outcomes = [];
  for (const scenario of scenarios) outcomes.push(await runScenario(scenario, timeout, pool));
  return outcomes;
}

if (import.meta.main) {
  for (const lanes of await new Response(Deno.stdin.readable).json()) {
    for (let outcome of (await Promise.all(lanes.map(runLane))).flat()) {
      // Other lanes can hold up a report, so one that came late is timed again, alone.
      for (let tries = 0; tries < 3 && outcome.delayMs >= outcome.scenario.withinMs; tries++) {
        outcome = { ...outcome, delayMs: (await runScenario(outcome.scenario)).delayMs };
      }
      console.log(JSON.stringify(outcome));
    }
  }
}
