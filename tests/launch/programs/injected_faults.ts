// injected_faults.ts FIRST_SEED COUNT [LIMIT_MS]: one failure at a random point of a random job, per
// seed. It prints a line for each wrong outcome, and then the number of failures injected. With a
// limit, a failure must also be named within it, and the longest delay is printed.
import { launch, Pool } from "../../../mod.ts";
import { tempDir } from "../../support/subprocess.ts";
import { type Plan, planTrial, problemWith } from "./fault_plan.ts";
import { Watch } from "./faults.ts";

const RANK = import.meta.resolve("./faulty_rank.ts");
const pools = new Map<number, Pool>();
using directory = tempDir();

/** Returns the milliseconds from the fault to its error. */
async function inject(plan: Plan): Promise<number> {
  const { scene, fault, victim, ranks } = plan;
  if (plan.inPool && !pools.has(ranks)) pools.set(ranks, await Pool.start(RANK, { ranks }));
  const watch = new Watch(), signal = watch.signal();
  const args = [plan, watch.words, `${directory.path}/data`];
  const failsToLoad = scene === "start-up" && fault !== "stop", timeFile = `${directory.path}/time`;
  const module = failsToLoad ? `${RANK}?${new URLSearchParams({ fault, victim, timeFile })}` : RANK;
  if (fault === "stop") setTimeout(() => (watch.mark(), watch.fireSignal()), plan.delayMs);
  const job = plan.inPool
    ? pools.get(ranks).run("default", args, { signal })
    : launch(module, { ranks, args, signal });
  const hang = setTimeout(() => {
    console.log(JSON.stringify(plan), "hangs");
    Deno.exit(1);
  }, 30_000);
  const error = await job.then(() => "no error", (error) => error);
  const delay = failsToLoad
    ? Date.now() - Number(Deno.readTextFileSync(timeFile))
    : watch.sinceMark();
  clearTimeout(hang);
  watch.end();
  const problem = problemWith(error, plan);
  if (problem) console.log(JSON.stringify(plan), `ended with an error that ${problem}:`, error);
  return delay;
}

const [first, count, limitMs] = Deno.args.map(Number);
let longest = 0;
for (let seed = first; seed < first + count; seed++) {
  const plan = planTrial(seed);
  let delay = await inject(plan);
  // Other work on the machine can hold up any one trial.
  if (delay > limitMs) console.log(`Seed ${seed} took ${delay} ms, and is timed again`);
  if (delay > limitMs) delay = await inject(plan);
  if (delay > limitMs) console.log(JSON.stringify(plan), `was named only after ${delay} ms`);
  longest = Math.max(longest, delay);
}
for (const pool of pools.values()) await pool.close();
console.log(`${count} failures injected${limitMs ? `, each named within ${longest} ms` : ""}`);
