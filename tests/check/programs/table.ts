// Runs programs of the table. Under a launcher: `table.ts PATH NAME`, or `table.ts PATH` for the right ones.
import assert from "node:assert/strict";
import { type Communicator, launch, Pool } from "../../../mod.ts";
import { PROGRAMS as deadlocks } from "./deadlocks.ts";
import { RANKS } from "./kit.ts";
import { PROGRAMS as mismatches } from "./mismatches.ts";
import { PROGRAMS as misuses } from "./misuses.ts";
import { PROGRAMS as races } from "./races.ts";
import { PROGRAMS as right } from "./right.ts";

export const WRONG = { deadlocks, misuses, races, mismatches };
const ALL = Object.assign({}, right, ...Object.values(WRONG));

export default function main(comm: Communicator, name: string, path: string) {
  if (comm.rank === 0) comm.report(Date.now());
  return ALL[name](comm, path);
}

/** Throws unless each right program gives with the checker what it gives without. Returns their number. */
export async function compareRight(path: string): Promise<number> {
  const resultsWith = async (check: boolean) => {
    await using pool = await Pool.start(import.meta.url, { ranks: RANKS, check });
    const results = {};
    for (const name in right) {
      results[name] = await pool.run("default", [name, path]).catch((error) => {
        throw new Error(`${name}: ${error.message}`);
      });
    }
    return results;
  };
  assert.deepEqual(await resultsWith(true), await resultsWith(false));
  return Object.keys(right).length;
}

if (import.meta.main) {
  const [path, name] = Deno.args, onReport = (time) => console.log(`started ${time}`);
  if (name) await launch(import.meta.url, { check: true, args: [name, path], onReport });
  else await compareRight(path);
}
