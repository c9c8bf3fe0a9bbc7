import { assertEquals } from "@std/assert";
import { generate, GENERATED_FILE } from "../../src/runtime/wasm/generate.ts";

Deno.test("the embedded WebAssembly is what its sources assemble to", async () => {
  const message = "binaries.generated.ts is stale; run `deno task generate`";
  assertEquals(await Deno.readTextFile(GENERATED_FILE) === await generate(), true, message);
});
