// `ours.ts BATCH_MS CELL...`: prints "CELL MICROSECONDS" for tasks on two warm ranks.
import { Pool } from "../../../../mod.ts";
import { timeCell } from "./cells.mjs";

type Functions = Record<string, (value: unknown) => unknown>;

const [batchMs, ...cells] = Deno.args;
await using pool = await Pool.start<Functions>(import.meta.resolve("./functions.mjs"), {
  ranks: 2,
});
const timed = {
  submit: (name: string, value: unknown, transfer?: ArrayBuffer[]) =>
    pool.submit(name, [value], { transfer }),
  map: (name: string, items: unknown[]) => pool.map(name, items),
};
for (const cell of cells) console.log(cell, await timeCell(timed, cell, Number(batchMs)));
