// `node piscina.mjs PACKAGE BATCH_MS CELL...`: prints "CELL MICROSECONDS" for piscina on two warm
// workers, with whichever number of tasks per worker is best for that cell.
import { createRequire } from "node:module";
import process from "node:process";
import { timeCell } from "./cells.mjs";

const [path, batchMs, ...cells] = process.argv.slice(2);
const { Piscina, FixedQueue } = createRequire(import.meta.url)(path);

const best = new Map();
for (const concurrentTasksPerWorker of [1, 4, 256]) {
  const pool = new Piscina({
    filename: new URL("./functions.mjs", import.meta.url).href,
    name: "nothing",
    minThreads: 2,
    maxThreads: 2,
    atomics: "sync",
    recordTiming: false,
    taskQueue: new FixedQueue(),
    concurrentTasksPerWorker,
  });
  const submit = (name, value, transferList) => pool.run(value, { name, transferList });
  const map = (name, items) => Promise.all(items.map((item) => submit(name, item)));
  for (const cell of cells) {
    // A flood of small tasks is far quicker with many per worker, and slow to time with few.
    if (["all-at-once", "records"].includes(cell) && concurrentTasksPerWorker < 256) continue;
    const microseconds = await timeCell({ submit, map }, cell, Number(batchMs));
    best.set(cell, Math.min(microseconds, best.get(cell) ?? Infinity));
  }
  await pool.destroy();
}
for (const figure of best) console.log(figure.join(" "));
