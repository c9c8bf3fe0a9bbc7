// Never closes its pool, and ends with a map under way and a thread that loops for ever.
import { Pool } from "../../../mod.ts";

export function spin() {
  for (;;);
}

export const double = (n: number) => new Promise((resolve) => setTimeout(resolve, 20, 2 * n));

if (import.meta.main) {
  const pool = await Pool.start(import.meta.url, { ranks: 1 });
  console.log(await pool.submit("spin", [], { timeout: 1 }).catch(({ code }) => code));
  pool.map("double", [1, 2]).then(console.log);
}
