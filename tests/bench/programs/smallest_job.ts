// `smallest_job.ts RANKS`: a job whose whole life is timed from outside.
import { type Communicator, launch } from "../../../mod.ts";

export default function main(comm: Communicator) {
  if (comm.allreduce(1, "sum") !== comm.size) throw new Error("Wrong result");
}

if (import.meta.main) await launch(import.meta.url, { ranks: Number(Deno.args[0]) });
