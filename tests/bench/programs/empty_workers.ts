// `empty_workers.ts COUNT`: that many bare workers of the kind that ranks are, with no code.
import { SHARE_ENV, Worker } from "node:worker_threads";

for (let i = 0; i < Number(Deno.args[0]); i++) {
  new Worker(new URL("data:text/javascript,"), { env: SHARE_ENV });
}
