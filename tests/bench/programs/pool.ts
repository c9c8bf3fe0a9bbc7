// `pool.ts BATCH_MS`: prints "run MICROSECONDS" for an empty call on two warm ranks.
import { Pool } from "../../../mod.ts";
import { measureAsync } from "./timing.ts";

export function nothing(): void {}

if (import.meta.main) {
  const batchMs = Number(Deno.args[0]);
  await using pool = await Pool.start(import.meta.url, { ranks: 2 });
  console.log(`run ${await measureAsync(() => pool.run("nothing"), 5 * batchMs, 400 * batchMs)}`);
}
