// injected_faults.ts FIRST_SEED COUNT: one failure at a random point of a random job, per seed.
// It prints a line for each wrong outcome, and then the number of failures injected.
import { type Communicator, launch, Pool } from "../../../mod.ts";
import { planCall, startCall } from "../../conformance/collective_calls.ts";
import { Context, pause } from "../../conformance/context.ts";
import { checkTransfer } from "../../conformance/messages.ts";
import { Random } from "../../support/random.ts";
import { codeOf, FAULTS, Watch } from "./faults.ts";

/** Faults after which a pool goes on. The others get a launch of their own, which costs more. */
const RECOVERABLE = [
  "throw",
  "throw",
  "throw",
  "abort",
  "let an MpiError escape",
  "mismatch",
  "stop",
];

/** A length that is past the thresholds. Forced ones are low, and cut long buffers very finely. */
const LONG = Deno.env.get("MPI4DENO_TUNING") ? 500 : 10_000;

function planTrial(seed: number) {
  const random = new Random(seed);
  const [ranks, inPool] = [random.pick([2, 3, 5]), random.chance(0.9)];
  const faults = inPool ? RECOVERABLE : [...Object.keys(FAULTS), "mismatch"];
  const fault = random.chance(0.02) ? "deadlock" : random.pick(faults);
  const [victim, step] = [random.int(0, ranks - 1), random.int(0, 11)];
  return { seed, ranks, inPool, fault, victim, step, delayMs: random.float() * 10 };
}

async function work(comm: Communicator, { seed, fault, victim, step }, watch: Watch) {
  const ctx = new Context(comm, {
    seed,
    maxBytes: 40 * LONG,
    kinds: ["array+array+shared+mpi:alloc_mem"],
  });
  ctx.begin("faults");
  const pending = [];
  // A job that is stopped from outside has no end of its own.
  for (let i = 0; i < 12 || fault === "stop"; i++) {
    if (ctx.own.chance(0.1)) pause(ctx.own.float());
    if (i === step && fault === "mismatch") {
      comm.allreduce(new Int32Array(ctx.shared.logInt(10 * LONG) + +(comm.rank === victim)), "sum");
    } else if (i === step && comm.rank === victim && fault !== "stop") {
      await (fault === "deadlock" ? comm.recv(Int8Array, { tag: 7 }) : FAULTS[fault](comm, watch));
    }
    const isLong = ctx.shared.chance(0.3);
    const given = isLong ? { type: Float32Array, length: ctx.shared.int(1, 20) * LONG } : {};
    if (ctx.shared.chance(0.35)) {
      await checkTransfer(ctx, comm, given);
      continue;
    }
    const call = planCall(ctx, comm, given);
    const { outcome, verify } = startCall(ctx, comm, call);
    if (call.nonblocking) pending.push(() => verify(outcome.wait()));
    else verify(outcome);
  }
  for (const finish of pending) finish();
  comm.barrier();
}

export default async function trial(comm: Communicator, plan, words: BigInt64Array) {
  try {
    await work(comm, plan, new Watch(words));
  } catch (error) {
    // Only the first error reaches the launcher, and a wrong result after it must not be missed.
    const isFault = comm.rank === plan.victim && plan.fault in FAULTS;
    const isReport = ["ABORTED", "MISMATCH", "DEADLOCK"].includes(error.code);
    if (!isFault && !isReport) console.log(JSON.stringify(plan), `rank ${comm.rank}:`, error);
    throw error;
  }
}

async function inject(plan, pools: Map<number, Pool>) {
  const { fault, ranks, victim } = plan;
  const watch = new Watch();
  const signal = watch.signal();
  const args = [plan, watch.words];
  if (plan.inPool && !pools.has(ranks)) {
    pools.set(ranks, await Pool.start(import.meta.url, { ranks }));
  }
  if (fault === "stop") setTimeout(() => watch.fireSignal(), plan.delayMs);
  const job = plan.inPool
    ? pools.get(ranks).run("default", args, { signal })
    : launch(import.meta.url, { ranks, args, signal });
  const hang = setTimeout(() => {
    console.log(JSON.stringify(plan), "hangs");
    Deno.exit(1);
  }, 30_000);
  const error = await job.then(() => "no error", (error) => error);
  clearTimeout(hang);
  watch.end();
  const code = { stop: "ABORTED", mismatch: "MISMATCH", deadlock: "DEADLOCK" }[fault] ??
    codeOf(fault);
  const hasCulprit = fault in FAULTS && fault !== "signal";
  if (error.code !== code || (hasCulprit && error.rank !== victim)) {
    console.log(JSON.stringify(plan), "ended with", error);
  } else if (fault === "throw" && error.cause.code !== "E_FULL") {
    console.log(JSON.stringify(plan), "has the wrong cause", error.cause);
  }
}

if (import.meta.main) {
  const [first, count] = Deno.args.map(Number);
  const pools = new Map<number, Pool>();
  for (let seed = first; seed < first + count; seed++) await inject(planTrial(seed), pools);
  for (const pool of pools.values()) await pool.close();
  console.log(`${count} failures injected`);
}
