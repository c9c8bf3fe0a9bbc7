// `busy.ts RUN_MS RANKS...`: while two other processes spin for each core, the rate of a scalar
// allreduce over that of bare workers that meet with Atomics.wait. Either rate jumps between two
// levels, as the scheduler places the threads, so the two take many short turns.
import { type Communicator, Pool } from "../../../mod.ts";

const TURNS = 10;
const SPINNERS_PER_CORE = 2;

export function allreduceRate(comm: Communicator, ms: number): number {
  comm.barrier();
  const start = performance.now();
  let calls = 1;
  while (comm.allreduce(Number(performance.now() > start + ms), "max") === 0) calls++;
  return calls / (performance.now() - start);
}

function serveBare(): void {
  const [ARRIVALS, ENDED, LAST] = [0, 1, 2];
  addEventListener("message", (event) => {
    const { words, size, ms } = (event as MessageEvent).data;
    const shared: Int32Array = words;
    for (let round = 1, start = Infinity;; round++) {
      if (performance.now() > start + ms) Atomics.store(shared, LAST, round);
      if (Atomics.add(shared, ARRIVALS, 1) === size * round - 1) {
        Atomics.store(shared, ENDED, round);
        Atomics.notify(shared, ENDED);
      }
      while (Atomics.load(shared, ENDED) < round) Atomics.wait(shared, ENDED, round - 1);
      if (round === 1) start = performance.now();
      const last = Atomics.load(shared, LAST);
      if (last !== round) continue;
      return Reflect.get(self, "postMessage")((round - 1) / (performance.now() - start));
    }
  });
}

async function bareRate(workers: Worker[], ms: number): Promise<number> {
  const words = new Int32Array(new SharedArrayBuffer(12));
  const rates = workers.map((worker) =>
    new Promise<number>((resolve) => {
      worker.onmessage = ({ data }) => resolve(data);
      worker.postMessage({ words, size: workers.length, ms });
    })
  );
  return (await Promise.all(rates))[0]!;
}

async function compare(ranks: number, ms: number): Promise<number> {
  await using pool = await Pool.start(import.meta.url, { ranks });
  const source = `data:text/javascript,${encodeURIComponent(`(${serveBare})()`)}`;
  const workers = Array.from({ length: ranks }, () => new Worker(source, { type: "module" }));
  let ours = 0, bare = 0;
  for (let turn = 0; turn < TURNS; turn++) {
    ours += (await pool.run("allreduceRate", [ms]))[0] as number;
    bare += await bareRate(workers, ms);
  }
  for (const worker of workers) worker.terminate();
  return ours / bare;
}

/** It ends with this process, however that does. */
function startSpinner(): Deno.ChildProcess {
  const loop =
    `while kill -0 ${Deno.pid}; do i=0; while [ $((i += 1)) -lt 9999 ]; do :; done; done`;
  return new Deno.Command("sh", { args: ["-c", loop], stdout: "null", stderr: "null" }).spawn();
}

if (import.meta.main) {
  const [ms, ...rankCounts] = Deno.args.map(Number);
  const length = SPINNERS_PER_CORE * navigator.hardwareConcurrency;
  const spinners = Array.from({ length }, startSpinner);
  try {
    for (const ranks of rankCounts) console.log(ranks, await compare(ranks, ms!));
  } finally {
    for (const spinner of spinners) spinner.kill();
  }
}
