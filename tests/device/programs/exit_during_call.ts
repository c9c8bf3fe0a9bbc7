// Ends the process while rank 1 makes one slow CUDA call after another: exit_during_call.ts HOW
import { cuda, launch } from "../../../mod.ts";

const { hasBeenEntered } = Deno.dlopen(Deno.env.get("MPI4DENO_LIBCUDART")!, {
  hasBeenEntered: { parameters: [], result: "bool" },
}).symbols;

export default function main(comm) {
  if (comm.rank === 1 && cuda.stream) { for (;;) cuda.synchronize(); }
  while (!hasBeenEntered());
  throw new Error("rank 0 gives up");
}

if (import.meta.main) {
  const job = launch(import.meta.url, { ranks: 2 });
  if (Deno.args[0] === "uncaught") await job;
  while (!hasBeenEntered()) await new Promise((resolve) => setTimeout(resolve, 5));
  Deno.exit(7);
}
