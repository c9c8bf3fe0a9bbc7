import { runScript, succeeded } from "../support/subprocess.ts";
import { checks } from "./heap_use.ts";

for (const name of Object.keys(checks)) {
  Deno.test(`without FFI, ${name}`, async () => {
    succeeded(await runScript("tests/threads/heap_use.ts", [name], { flags: ["-R"] }));
  });
}
