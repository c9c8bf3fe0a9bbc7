// Every rank introduces itself, and together they add up their numbers.
//
//   deno run -A examples/hello.ts [RANKS]
import { type Communicator, launch } from "../mod.ts";

export default function main(comm: Communicator) {
  console.log(`Hello from rank ${comm.rank} of ${comm.size}`);
  const total = comm.allreduce(comm.rank, "sum");
  if (comm.rank === 0) console.log(`The ranks add up to ${total}`);
}

if (import.meta.main) {
  const [ranks] = Deno.args.map(Number);
  await launch(import.meta.url, { ranks });
}
