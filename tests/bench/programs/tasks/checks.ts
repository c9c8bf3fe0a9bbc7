// `checks.ts CHECK...`: measures a pool of two ranks by itself, and prints "CHECK VALUE" lines.
import process from "node:process";
import { Pool } from "../../../../mod.ts";
import { median } from "../../statistics.ts";
import * as functions from "./functions.mjs";

await using pool = await Pool.start<typeof functions>(import.meta.resolve("./functions.mjs"), {
  ranks: 2,
});

async function msFor(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The peak's growth over a million of something, after as many have let V8 size its heaps. */
async function growthMib(perform: (count: number) => Promise<void>): Promise<number> {
  const peakAfter = async () => (await perform(1e6), process.resourceUsage().maxRSS / 1024);
  const before = await peakAfter();
  return await peakAfter() - before;
}

const CHECKS: Record<string, () => Promise<number>> = {
  async "map-speed-up"() {
    const loop = (items: number[]) => msFor(() => items.map((steps) => functions.churn(steps)));
    const trial = Array(2000).fill(5000);
    const trialMs = Math.min(await loop(trial), await loop(trial), await loop(trial));
    const items = Array(20_000).fill(Math.round(5000 * 0.01 * trial.length / trialMs));
    const ratios: number[] = [];
    while (ratios.length < 6) {
      ratios.push(await loop(items) / await msFor(() => pool.map("churn", items)));
    }
    return median(ratios.slice(1));
  },

  "task-growth": () =>
    growthMib(async (count) => {
      for (; count > 0; count -= 500) {
        await Promise.all(Array.from({ length: 500 }, () => pool.submit("churn", [1])));
      }
    }),

  async "stream-growth"() {
    function* endless() {
      for (;;) yield 1;
    }
    const results = pool.stream("churn", endless())[Symbol.asyncIterator]();
    const growth = await growthMib(async (count) => {
      while (count-- > 0) await results.next();
    });
    await results.return?.();
    return growth;
  },

  async "idle-pool"() {
    const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));
    await pool.submit("nothing", []);
    // Work that V8 has begun, such as compiling, ends first.
    await pause(300);
    const before = process.cpuUsage(), ms = await msFor(() => pause(1500));
    const { user, system } = process.cpuUsage(before);
    return 100 * (user + system) / 1e3 / ms;
  },
};

for (const check of Deno.args) console.log(check, await CHECKS[check]!());
