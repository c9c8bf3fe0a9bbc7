// Runs the exports of a module in this folder on three ranks: run.ts MODULE [NAME...]
import { runExports } from "./ranks.ts";

const [file, ...names] = Deno.args;
const url = import.meta.resolve(`./${file}`);
await runExports(url, names.length > 0 ? names : Object.keys(await import(url)));
