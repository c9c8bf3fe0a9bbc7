// `mpiexec -n 2 flood.ts DIRECTORY COUNT...`: small sends to a rank that makes no call meanwhile.
// It prints "COUNT MICROSECONDS" for each count, from the first send to the last receive.
import { existsSync } from "node:fs";
import { type Communicator, launch } from "../../../mod.ts";

export default function main(comm: Communicator, directory: string, counts: number[]) {
  const message = new Int32Array(16);
  // The first pass is for V8.
  for (const [pass, count] of [counts[0]!, ...counts].entries()) {
    const sent = `${directory}/${pass}`;
    comm.barrier();
    const start = performance.now();
    if (comm.rank === 0) {
      for (let i = 0; i < count; i++) comm.send(message, 1);
      Deno.writeTextFileSync(sent, "");
    } else {
      while (!existsSync(sent));
      for (let i = 0; i < count; i++) comm.recv(message, { source: 0 });
    }
    comm.barrier();
    if (comm.rank === 0 && pass > 0) console.log(count, (performance.now() - start) * 1e3);
  }
}

if (import.meta.main) {
  const [directory, ...counts] = Deno.args;
  await launch(import.meta.url, { args: [directory, counts.map(Number)] });
}
