// One-sided calls on two ranks, each on the other's part: `windows.ts RANKS MODE BATCH_MS CELL...`,
// as calls.ts. windows.c does the same.
//
//   put:BYTES, get:BYTES  the call, and then a fence
//   fetchAndOp            adds 1 to an Int32
//   locked-put:BYTES      an exclusive lock, a put and the unlock
//   accumulate:BYTES      a sum of Float64, and then a flush
import { type Communicator, launch } from "../../../mod.ts";
import { showEveryType } from "./cells.ts";
import { report, timeCompiled, type TimedCell } from "./passes.ts";
import { repeated } from "./timing.ts";

function makeCell(comm: Communicator, name: string): TimedCell {
  const [kind, bytes] = name.split(":"), peer = comm.rank ^ 1;
  let calls = 0;
  if (kind === "fetchAndOp") {
    const counter = comm.allocWindow(Int32Array, 1);
    const loop = repeated(() => calls = counter.fetchAndOp(1, "sum", peer) + 1);
    return {
      name,
      loop,
      isRight: () => (counter.fence(), calls > 0 && counter.local[0] === calls),
    };
  }
  const win = comm.allocWindow(Float64Array, Number(bytes) / 8);
  const data = new Float64Array(win.local.length).fill(comm.rank + 1);
  if (kind === "get") win.local.set(data);
  win.fence();
  const steps: Record<string, () => void> = {
    put() {
      win.put(data, peer);
      win.fence();
    },
    get() {
      win.get(data, peer);
      win.fence();
    },
    "locked-put"() {
      using _lock = win.lock(peer);
      win.put(data, peer);
    },
    accumulate() {
      win.accumulate(data, "sum", peer);
      win.flush(peer);
      calls++;
    },
  };
  if (!Object.hasOwn(steps, kind!)) {
    throw new TypeError(`Cannot time ${name}: no such kind of call`);
  }
  const isRight = () => {
    win.fence();
    return (kind === "get" ? data : win.local).every((x) => x === (peer + 1) * (calls || 1));
  };
  return { name, loop: repeated(steps[kind!]!), isRight };
}

export default async function main(comm: Communicator, batchMs: number, names: string[]) {
  const cells = names.map((name) => makeCell(comm, name));
  showEveryType(comm);
  const warmUp = { ms: 10 * batchMs, longestCallMicroseconds: Infinity };
  return report(comm, cells, await timeCompiled(comm, cells, batchMs, warmUp));
}

if (import.meta.main) {
  const [ranks, _mode, batchMs, ...names] = Deno.args;
  await launch(import.meta.url, { ranks: Number(ranks), args: [Number(batchMs), names] });
}
