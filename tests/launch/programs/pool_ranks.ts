import type { Communicator } from "../../../mod.ts";
import { Context, pause } from "../../conformance/context.ts";
import { planCall, startCall } from "../../conformance/collective_calls.ts";
import { FAULTS } from "./faults.ts";

export const notAFunction = 1;

const instance = crypto.randomUUID();
const log: unknown[] = [];
let kept: { world: Communicator; copy: Communicator };

export function nothing() {}

/** What this thread's objects and buffers take. */
export function liveBytes(): number {
  gc();
  const { heapUsed, external } = Deno.memoryUsage();
  return heapUsed + external;
}

/** Differs from thread to thread. */
export const identify = () => instance;

export async function append(comm: Communicator, entry: unknown, delayMs = 0) {
  if (comm.rank === 0) await new Promise((done) => setTimeout(done, delayMs));
  log.push(entry);
  return log;
}

export function count(_comm: Communicator, counter: Int32Array) {
  Atomics.add(counter, 0, 1);
}

/** Uses messages and collectives of both sizes, and returns what it finds that it should not. */
export function exercise(comm: Communicator) {
  const stray = comm.iprobe();
  comm.barrier();
  const sums = [2, 100_000].map((length) => {
    const data = new Int32Array(length).fill(1);
    const received = comm.sendrecv(data, (comm.rank + 1) % comm.size, Int32Array).data;
    return comm.allreduce(received, "sum").at(-1);
  });
  return stray ?? sums.filter((sum) => sum !== comm.size);
}

export function keepCommunicators(world: Communicator) {
  kept = { world, copy: world.dup() };
}

export function useKeptCommunicators() {
  return [kept.world, kept.copy].map((comm) => {
    try {
      return comm.allreduce(1, "sum");
    } catch (error) {
      return error.code;
    }
  });
}

/** The victim fails while messages, receives and a collective are pending on every rank. */
export async function fail(comm: Communicator, fault: string, victim: number, length = 1) {
  const next = (comm.rank + 1) % comm.size;
  comm.isend(new Int32Array(length), next, { tag: 1 });
  comm.objects.send("stale", next);
  comm.irecv(new Int32Array(length), { tag: 2 });
  comm.barrier();
  if (comm.rank === victim) await FAULTS[fault](comm);
  comm.allreduce(new Int32Array(length), "sum");
}

export function waitForever(comm: Communicator, started?: Int32Array) {
  if (started) Atomics.add(started, 0, 1);
  return started ? comm.irecv(Int8Array) : comm.recv(Int8Array);
}

/** Rank 0 fails at once. Rank 1 stays away until `gate` opens, and then tries to send. */
export function failBesideStraggler(comm: Communicator, gate: Int32Array) {
  comm.barrier();
  if (comm.rank === 0) pause(20), FAULTS.throw();
  if (comm.rank !== 1) return;
  Atomics.wait(gate, 0, 0);
  log.push("straggler");
  comm.objects.send("stale", 0);
}

/** Every rank makes `call`, except that the victim changes part of it. */
export function disagree(comm: Communicator, call, change, victim: number) {
  const ctx = new Context(comm, {});
  const given = { ...call, ...comm.rank === victim && change };
  const { outcome } = startCall(
    ctx,
    comm,
    planCall(ctx, comm, { ...given, type: globalThis[given.type] }),
  );
  if (given.nonblocking) outcome.wait();
}
