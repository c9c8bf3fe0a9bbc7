// The functions that the tests' pools call. A gate is a shared word: a thread that blocks on one
// cannot be stopped, like one in an endless loop, but uses no core and can be let go.
import process from "node:process";
import type { Communicator } from "../../../mod.ts";

const instance = crypto.randomUUID();
const log: unknown[] = [];
let world: Communicator;

export const notAFunction = 1;
export const echo = (value: unknown) => value;
export const identify = () => instance;
export const append = (entry: unknown) => log.push(entry);
export const getLog = () => log.splice(0);
export const never = () => new Promise(() => {});
export const uncarriable = () => ({ callback() {} });
export const overflow = (): number => overflow() + 1;
export const sum = (comm: Communicator) => comm.allreduce(1, "sum");

/** Counts itself in word 1, and blocks until word 0 is set. */
export function block(gate: Int32Array) {
  Atomics.add(gate, 1, 1);
  Atomics.wait(gate, 0, 0);
  return instance;
}

export async function awaitGate(gate: Int32Array) {
  Atomics.add(gate, 1, 1);
  await Atomics.waitAsync(gate, 0, 0).value;
}

export async function awaitThenBlock(gate: Int32Array) {
  await new Promise((resolve) => setTimeout(resolve));
  block(gate);
}

export function fail(message: string) {
  throw Object.assign(new RangeError(message, { cause: { step: 3 } }), { code: "E_BAD" });
}

export const failInTimer = () => new Promise(() => setTimeout(fail, 0, "in a timer"));
export const failUnhandled = () => new Promise(() => Promise.reject(new Error("unhandled")));

export function exit(how: string) {
  if (how === "close") close();
  else (how === "Deno" ? Deno : process).exit(3);
}

/** Exits until it has been called `times` times. */
export function exitAtFirst(calls: Int32Array, times: number, value: unknown) {
  if (Atomics.add(calls, 0, 1) < times) Deno.exit();
  return value;
}

export function logAndFailAt([n, bad]: number[]) {
  log.push(n);
  return n === bad ? fail("bad item") : n;
}

export const hangOrFail = async (hangs: boolean) => hangs ? await never() : fail("bad item");
export const exitAt = ([n, bad]: number[]) => n === bad ? Deno.exit() : n;

export async function doubleLater(n: number) {
  if (n % 3 > 0) await (n % 3 === 1 ? 0 : new Promise((resolve) => setTimeout(resolve)));
  return 2 * n;
}

const reused = { n: 0, large: new Float64Array(4096) };
export const reuse = (n: number) => (reused.n = reused.large[0] = n, reused);
export const bump = (item: { n: number }) => ++item.n;
export const greet = (port: MessagePort) => (port.postMessage("hello"), port.close());

/** Counts its start, and ends in the way that it is told to, on its first start. */
export async function chaos(starts: Int32Array, id: number, fate: string) {
  const isFirst = Atomics.add(starts, id, 1) === 0;
  if (fate.includes("await")) await new Promise((resolve) => setTimeout(resolve, 1));
  if (isFirst && fate.includes("exit")) Deno.exit();
  if (fate.includes("throw")) throw new Error("fate");
  return id;
}

export function keepWorld(comm: Communicator) {
  world = comm;
}

export const sumOnKeptWorld = () => world.allreduce(1, "sum");
export const sendToSelf = (comm: Communicator) => comm.objects.send("unread", comm.rank);
export const logOfRank = () => log.splice(0);

export function blockOn(comm: Communicator, rank: number, gate: Int32Array) {
  if (comm.rank === rank) block(gate);
}

/** Once let go, it tries to send, and counts the refusal in word 2. */
export function blockThenSend(comm: Communicator, gate: Int32Array) {
  if (comm.rank === 0) return;
  block(gate);
  try {
    comm.objects.send("stale", 0);
  } catch {
    Atomics.add(gate, 2, 1);
  } finally {
    Atomics.add(gate, 3, 1);
  }
}

/** Opens the gate, waits for word 3 to reach `count`, and says whether a message has come. */
export async function openAndProbe(comm: Communicator, gate: Int32Array, count: number) {
  Atomics.store(gate, 0, 1);
  Atomics.notify(gate, 0);
  while (Atomics.load(gate, 3) < count) await new Promise((resolve) => setTimeout(resolve, 1));
  await new Promise((resolve) => setTimeout(resolve, 1));
  comm.barrier();
  return comm.iprobe() !== undefined;
}

const LEFTOVERS = [
  (comm: Communicator) => comm.barrier(),
  (comm: Communicator) => comm.objects.send("stale", 1),
  (comm: Communicator) => comm.abort(),
  (comm: Communicator) => comm.report("stale"),
  () => fail("left behind"),
];

/** Rank 0 fails, and leaves timers and promise chains that act once the gate opens. */
export function failWithLeftovers(comm: Communicator, gate: Int32Array) {
  if (comm.rank > 0) return;
  for (const leftover of LEFTOVERS) {
    const act = () => (Atomics.add(gate, 3, 1), leftover(comm));
    Promise.resolve(Atomics.waitAsync(gate, 0, 0).value).then(act);
    const timer = setInterval(() => Atomics.load(gate, 0) && (clearInterval(timer), act()), 1);
  }
  fail("bad input");
}

export function exitOn(comm: Communicator, rank: number) {
  if (comm.rank === rank) Deno.exit();
  comm.barrier();
}

export default function reportSteps(comm: Communicator, steps: number) {
  for (let step = 0; step < steps; step++) comm.report({ step });
}

export function reportThenBlock(comm: Communicator, gate: Int32Array) {
  comm.report("blocking");
  block(gate);
}

export async function mapWithoutOneRank(comm: Communicator) {
  if (comm.rank === 0) await comm.objects.map([1], (n) => n);
}

/** The other rank blocks in the first item until all but that and the one sent ahead are done. */
export function mapAroundSlowItem(comm: Communicator, gate: Int32Array) {
  const onProgress = (done: number) => {
    if (done === 18) Atomics.store(gate, 0, 1), Atomics.notify(gate, 0);
  };
  const work = (_item: unknown, index: number) => (index === 0 && block(gate), comm.rank);
  return comm.objects.map(Array(20).fill(0), work, { chunk: 1, onProgress });
}
