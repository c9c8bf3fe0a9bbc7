import { assert } from "@std/assert";
import { generate } from "../support/generate_wasm.ts";

Deno.test("the embedded WebAssembly is what its sources assemble to", async () => {
  for (const [path, text] of await generate()) {
    assert(Deno.readTextFileSync(path) === text, `${path} is stale; run \`deno task generate\``);
  }
});
