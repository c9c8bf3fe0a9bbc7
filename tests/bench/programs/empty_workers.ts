// The least that any job of two ranks can take: two workers of the kind that ranks are, with no code.
import { SHARE_ENV, Worker } from "node:worker_threads";

for (let i = 0; i < 2; i++) new Worker(new URL("data:text/javascript,"), { env: SHARE_ENV });
