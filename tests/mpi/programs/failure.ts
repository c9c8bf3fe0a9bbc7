// The last rank fails in the way that the argument names, while the others wait for it.
import { type Communicator, launch } from "../../../mod.ts";

export default async function main(comm: Communicator, how: string) {
  comm.barrier();
  if (how === "afterwards") return comm.rank === comm.size - 1;
  if (comm.rank === comm.size - 1) {
    console.log(`failing at ${Date.now()}`);
    if (how === "throw") throw new RangeError("the mesh is inside out");
    if (how === "kill") Deno.kill(Deno.pid, "SIGKILL");
    if (how === "abort") comm.abort(7);
    if (how === "exit") Deno.exit(0);
    if (how === "stall") await new Promise((resolve) => setTimeout(resolve, 60_000));
  }
  comm.allreduce(new Float64Array(2 ** 16), "sum");
}

if (import.meta.main) {
  const [how] = Deno.args, timeout = how === "stall" ? 2000 : undefined;
  const [isLast] = await launch(import.meta.url, { args: [how], timeout });
  if (isLast) {
    console.log(`failing at ${Date.now()}`);
    throw new Error("the results are inside out");
  }
  await launch(import.meta.url, { args: ["none"] });
}
