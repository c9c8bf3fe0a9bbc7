import { type Communicator, launch } from "../../../mod.ts";

export default async function main(comm: Communicator, ...args: unknown[]) {
  const total = await comm.iallreduce(new Int32Array(100_000).fill(1), "sum");
  return { rank: comm.rank, size: total.at(-1), backend: comm.backend, args };
}

if (import.meta.main) {
  const outcome = await launch(import.meta.url, JSON.parse(Deno.args[0])).then(
    (results) => `${results.length} ranks`,
    (error) => `${error.code ?? error.name}: ${error.message}`,
  );
  console.log(outcome);
}
