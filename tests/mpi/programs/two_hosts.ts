// Says where each rank runs and with which it shares memory, and times a small allreduce between them.
import { type Communicator, launch } from "../../../mod.ts";

const CALLS = 2000;

export default function main(comm: Communicator) {
  const hosts = comm.objects.gather(Deno.hostname());
  using host = comm.splitShared();
  const sharing = comm.objects.gather(`${comm.hostname} has ${host.worldRanks}`);
  if (sharing) console.log(sharing.join("; "));
  const start = performance.now();
  for (let call = 0; call < CALLS; call++) comm.allreduce(call, "sum");
  const microseconds = (performance.now() - start) * 1000 / CALLS;
  if (hosts) console.log(`${hosts.join(" and ")}: ${microseconds.toFixed(0)} µs per allreduce`);
}

if (import.meta.main) await launch(import.meta.url);
