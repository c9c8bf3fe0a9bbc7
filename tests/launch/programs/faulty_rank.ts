// A rank of a job into which a failure is injected. One that is to fail while it loads is told so in
// the module's URL.
import type { Communicator } from "../../../mod.ts";
import { rankState } from "../../../src/bundle/internals.generated.js";
import { planCall, startCall } from "../../conformance/collective_calls.ts";
import { Context, pause } from "../../conformance/context.ts";
import { expectElements } from "../../conformance/expect.ts";
import { checkTransfer } from "../../conformance/messages.ts";
import { sample } from "../../conformance/oracle.ts";
import { accompliceOf, type Plan } from "./fault_plan.ts";
import { FAULTS, Watch } from "./faults.ts";

/** A length that is past the thresholds. Forced ones are low, and cut long buffers very finely. */
const LONG = Deno.env.get("MPI4DENO_TUNING") ? 500 : 10_000;

const overflow = () => overflow() + 1;
const GETTERS = {
  "the error's getters throw": FAULTS.throw,
  "the error's getters overflow the stack": overflow,
};

function strike(comm: Communicator, { fault, second }: Plan, watch: Watch) {
  watch.mark();
  if (second === "the signal fires") watch.fireSignal();
  if (second in GETTERS) {
    const unreadable = { get: GETTERS[second], enumerable: true };
    const error = Object.assign(new Error(), { code: "E_FULL" });
    throw Object.defineProperties(error, {
      message: unreadable,
      stack: unreadable,
      cause: unreadable,
    });
  }
  return FAULTS[fault](comm, watch);
}

async function inject(ctx: Context, plan: Plan, watch: Watch) {
  const { comm } = ctx, { fault, scene } = plan;
  const isVictim = comm.rank === plan.victim || comm.rank === accompliceOf(plan);
  if (fault === "mismatch") {
    const data = new Int32Array(ctx.shared.logInt(10 * LONG) + +isVictim);
    if (isVictim) watch.mark();
    await (scene === "awaiting" ? comm.iallreduce(data, "sum") : comm.allreduce(data, "sum"));
  } else if (scene === "combine") {
    // At either length, every rank combines.
    const data = new Float32Array(ctx.shared.pick([4, 4 * LONG]));
    const op = { combine: () => void (isVictim && strike(comm, plan, watch)) };
    await (ctx.shared.chance() ? comm.iallreduce(data, op) : comm.allreduce(data, op));
  } else if (isVictim && fault === "deadlock") {
    watch.mark();
    await comm[scene === "awaiting" ? "irecv" : "recv"](Int8Array, { tag: 7 });
  } else if (isVictim && fault !== "stop") await strike(comm, plan, watch);
}

/** Each rank has a block of the file, which all write together and then read back. */
function useFile(ctx: Context, file, pending) {
  const length = ctx.shared.logInt(4 * LONG), position = ctx.rank * length;
  const values = sample(Uint8Array, length, [ctx.own.uint32()]), read = new Uint8Array(length);
  if (ctx.shared.chance(0.2)) {
    const request = file.iwriteAt(4 * LONG * ctx.size + position, values);
    pending.push(() => request.wait());
  }
  file.writeAtAll(position, values);
  file.readAtAll(position, read);
  expectElements(read, values, "what was read");
}

async function work(comm: Communicator, plan: Plan, watch: Watch, path: string) {
  const { seed, scene, fault } = plan;
  const kinds = ["array+array+shared+mpi:alloc_mem"];
  const ctx = new Context(comm, { seed, maxBytes: 40 * LONG, kinds });
  ctx.begin("faults");
  using file = scene === "files"
    ? comm.openFile(path, { read: true, write: true, create: true })
    : undefined;
  const pending = [], awaited = [];
  // A job that is stopped from outside has no end of its own.
  for (let i = 0; i < 12 || fault === "stop"; i++) {
    if (ctx.own.chance(0.1)) pause(ctx.own.float());
    if (i === plan.step && scene !== "start-up") await inject(ctx, plan, watch);
    const isLong = ctx.shared.chance(0.3);
    const given = isLong ? { type: Float32Array, length: ctx.shared.int(1, 20) * LONG } : {};
    if (file && ctx.shared.chance()) useFile(ctx, file, pending);
    else if (scene === "awaiting") {
      const call = planCall(ctx, comm, { ...given, nonblocking: true });
      const { outcome, verify } = startCall(ctx, comm, call);
      awaited.push(outcome.then(verify));
      if (ctx.own.chance(0.4)) await Promise.all(awaited);
    } else if (ctx.shared.chance(0.35)) await checkTransfer(ctx, comm, given);
    else {
      const call = planCall(ctx, comm, given);
      const { outcome, verify } = startCall(ctx, comm, call);
      if (call.nonblocking) pending.push(() => verify(outcome.wait()));
      else verify(outcome);
    }
  }
  for (const finish of pending) finish();
  await Promise.all(awaited);
  await (scene === "awaiting" ? comm.ibarrier() : comm.barrier());
}

export default async function trial(comm: Communicator, plan: Plan, words, path: string) {
  try {
    await work(comm, plan, new Watch(words), path);
  } catch (error) {
    // Only the first error reaches the launcher, and a wrong result after it must not be missed.
    const isFault = [plan.victim, accompliceOf(plan)].includes(comm.rank) && plan.fault in FAULTS;
    const { code } = error.suppressed ?? error;
    const isReport = ["ABORTED", "MISMATCH", "DEADLOCK"].includes(code);
    if (!isFault && !isReport) console.log(JSON.stringify(plan), `rank ${comm.rank}:`, error);
    if (isReport && plan.second === "the others throw when they are told") throw new Error("Too");
    if (isReport && plan.second === "the others abort when they are told") comm.abort(9);
    throw error;
  }
}

const told = new URL(import.meta.url).searchParams;
if (told.has("fault") && rankState.rank === Number(told.get("victim"))) {
  // It has no watch yet.
  Deno.writeTextFileSync(told.get("timeFile"), String(Date.now()));
  await FAULTS[told.get("fault")]();
}
