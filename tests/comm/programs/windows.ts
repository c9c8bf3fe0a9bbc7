// Windows in jobs that fail, and under contention. Under mpiexec: `windows.ts NAME`.
import { type Communicator, launch, Memory } from "../../../mod.ts";
import { pause } from "../../conformance/context.ts";
import { expect, expectEqual, expectError } from "../../conformance/expect.ts";
import { range } from "../../conformance/oracle.ts";
import { run, succeeded, tempDir } from "../../support/subprocess.ts";

export function lockCycle(comm: Communicator) {
  const win = comm.allocWindow(Int32Array, 1);
  win.lock(comm.rank, { shared: comm.rank === 0 });
  comm.barrier();
  win.lock((comm.rank + 1) % comm.size);
}

export function holderReturns(comm: Communicator) {
  const win = comm.allocWindow(Int32Array, 1);
  if (comm.rank === 1) win.lock(0);
  comm.barrier();
  if (comm.rank === 0) win.lock(0, { shared: true });
}

export function holderInFence(comm: Communicator) {
  const win = comm.allocWindow(Int32Array, 1);
  win.fence();
  win.lock(0);
  win.fence();
}

export function lockTwice(comm: Communicator) {
  using win = comm.allocWindow(Int32Array, 1);
  using _first = win.lock(comm.rank, { shared: true });
  if (comm.rank === 1) win.lock(1);
  win.fence();
}

export function holderFails(comm: Communicator) {
  const win = comm.allocWindow(Int32Array, 1);
  if (comm.rank === 1) win.lock(0);
  comm.barrier();
  if (comm.rank !== 1) win.lock(0);
  pause(20);
  throw new Error("the holder broke");
}

export function otherTypes(comm: Communicator) {
  comm.allocWindow(comm.rank === 1 ? Float32Array : Int32Array, 4);
}

export function fenceForClose(comm: Communicator) {
  const win = comm.allocWindow(Int32Array, 1);
  if (comm.rank === 1) win.close();
  else win.fence();
}

export function otherSubsets(comm: Communicator) {
  comm.subset(comm.rank === 0 ? [0, 1] : [1, 0]);
}

export function subsetAlone(comm: Communicator) {
  if (comm.rank === 1) comm.subset([0, 1]);
}

/** Rank 1's thread ends while the others go on using its part, by calls and by indexing. */
export function ownerExits(comm: Communicator) {
  const win = comm.allocShared(Float64Array, 2 ** 20), { array } = win;
  if (comm.rank === 1) Deno.exit(3);
  try {
    for (const data = new Float64Array(2 ** 20);;) win.put(data, 1);
  } finally {
    pause(50);
    array.fill(1);
  }
}

let kept;
export const keep = (comm: Communicator) => void (kept = comm.allocWindow(Int32Array, 1));
export const useKept = () => kept.fetchAndOp(1, "sum", 0);
export function keptIsGone() {
  expectError(useKept, "FREED", "pool");
  kept[Symbol.dispose]();
}

/** Returns the tickets that this rank drew. */
export function contend(comm: Communicator, rounds: number) {
  using counters = comm.allocWindow(Float64Array, comm.rank === 0 ? 3000 : 0);
  using locked = comm.allocWindow(BigInt64Array, 1);
  const tickets = [], ones = new Float64Array(2999).fill(1), cell = new BigInt64Array(1);
  for (let round = 0; round < rounds; round++) {
    tickets.push(counters.fetchAndOp(1, "sum", 0));
    counters.fetchAndOp(1, "sum", 0, 1 + round % 2999);
    if (round % 10 === 0) counters.accumulate(ones, "sum", 0, 1);
    using _lock = locked.lock(0);
    locked.get(cell, 0)[0]++;
    locked.put(cell, 0);
  }
  counters.fence();
  locked.fence();
  const total = counters.local.subarray(1).reduce((a, b) => a + b, 0);
  return { tickets, total, locked: locked.local[0] };
}

/** The other ranks take the lock without a pause, until rank 0 has had it. */
export function starve(comm: Communicator, shared: boolean) {
  using win = comm.allocShared(Int32Array, 1);
  const { array } = win;
  if (comm.rank === 0) pause(10);
  while (Atomics.load(array, 0) === 0) {
    using _lock = win.lock(0, { shared: shared && comm.rank > 0 });
    if (comm.rank === 0) Atomics.store(array, 0, 1);
    else pause(shared ? 2 + comm.rank : 0.2);
  }
  return array[0];
}

export function lockTimesOut(comm: Communicator) {
  using win = comm.allocWindow(Int32Array, 1);
  const lock = comm.rank === 1 && win.lock(0);
  comm.barrier();
  if (lock) return pause(1500);
  win.lock(0);
}

/** The MiB that the process has grown by after 40 windows of 32 MiB, the later ones never closed. */
export function churn(comm: Communicator) {
  const before = Deno.memoryUsage().rss;
  for (let round = 0; round < 40; round++) {
    const win = comm.allocWindow(Uint8Array, 2 ** 24);
    win.local.fill(1);
    if (round < 20) win[Symbol.dispose]();
  }
  comm.barrier();
  return (Deno.memoryUsage().rss - before) / 2 ** 20;
}

export function pastFourGibibytes(comm: Communicator) {
  using win = comm.allocWindow(Uint8Array, comm.rank === 1 ? 2 ** 32 + 9000 : 0);
  const offset = 2 ** 32 - 3, data = new Uint8Array(9000).fill(2);
  if (comm.rank === 0) win.put(data, 1, offset);
  win.fence();
  win.accumulate(data, "sum", 1, offset);
  win.fence();
  expectEqual(win.get(data, 1, offset), new Uint8Array(9000).fill(6));
  expectEqual(win.fetchAndOp(0, "bor", 1, offset - 1), 0);
}

/** The KiB of huge pages that the kernel reports for the process, once the window is written. */
export function hugePages(comm: Communicator) {
  const read = () =>
    Number(/AnonHugePages:\s*(\d+)/.exec(Deno.readTextFileSync("/proc/self/smaps_rollup"))[1]);
  const before = read();
  using win = comm.allocWindow(Uint8Array, 2 ** 24);
  win.local.fill(1);
  win.fence();
  return read() - before;
}

/** Under libmpi, whose memory is really freed and whose communicators run out. */
export async function limits(comm: Communicator) {
  using directory = tempDir();
  const path = `${directory.path}/pipe`;
  succeeded(await run("mkfifo", [path]));
  using pipe = await Deno.open(path, { read: true, write: true });
  using otherEnd = await Deno.open(path, { write: true });
  const first = comm.allocWindow(Uint8Array, 2 ** 20), { local } = first;
  const reading = pipe.read(local);
  first.close();
  const second = comm.allocWindow(Uint8Array, 2 ** 20);
  otherEnd.writeSync(Uint8Array.of(9));
  expectEqual([await reading, local[0], second.local.includes(9)], [1, 9, false]);

  const comms = [];
  expectError(() => range(3000).forEach(() => comms.push(comm.dup())), "MPI");
  comms[0].free();
  expectError(() => comm.allocWindow(Int32Array, 1), "OUT_OF_MEMORY", "communicators");
  second.close();
  comm.allocWindow(Int32Array, 1).close();
}

/** For a world that provides CUDA. */
export function kinds(comm: Communicator) {
  const ASSERTED = "mpi_assert_memory_alloc_kinds", array = Int32Array.of(7);
  using device = Memory.alloc(Int32Array, 1, { kind: "cuda:device" }).copyFrom(array);
  using any = comm.allocWindow(Int32Array, 1);
  using host = comm.allocShared(Int32Array, 1, { info: { [ASSERTED]: "system", note: "kept" } });
  for (const win of [any, host]) win.put(array, comm.rank);
  any.accumulate(device, "sum", comm.rank);
  expectEqual([any.local[0], any.stats()], [14, { pointerChecks: 1, stagedBytes: 4 }]);
  expectEqual(host.stats(), { pointerChecks: 0, stagedBytes: 0 });
  expectError(() => host.put(device, 0), "MEMORY_KIND", "cuda:device");
  expectEqual([host.getInfo().get(ASSERTED), host.getInfo().get("note")], ["system", "kept"]);
  const selected = (win) => [win.explain().buffers, win.explain().components[0].selected];
  expectEqual([selected(any), selected(host)], [["any", true], ["host", false]]);
  expect(host.explain().components[1].reason.includes("mpi:win_allocate_shared"));
}

export function everyCall(comm: Communicator) {
  const win = comm.splitShared().subset([0]).allocWindow(Int32Array, 4),
    data = new Int32Array(2);
  win.put(data, 0);
  win.get(data, 0);
  win.iget(data, 0);
  win.accumulate(data, "sum", 0);
  win.fetchAndOp(1, "sum", 0);
  win.compareExchange(1, 2, 0);
  win.lock(0);
  win.flush();
  win.fence();
  win.close();
}

export default async function main(comm: Communicator, name: string) {
  return (await import(import.meta.url))[name](comm);
}

if (import.meta.main) await launch(import.meta.url, { args: [Deno.args[0]] });
