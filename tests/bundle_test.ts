import { assert, assertEquals } from "@std/assert";
import * as library from "../mod.ts";
import * as sources from "../src/values.ts";
import { bundle, bundleFiles } from "./support/generate_bundle.ts";

Deno.test("the bundle is what its sources give", async () => {
  const files = await bundle();
  assertEquals(bundleFiles().sort(), [...files.keys()].sort());
  for (const [path, text] of files) {
    assert(Deno.readTextFileSync(path) === text, `${path} is stale; run deno task generate`);
  }
});

Deno.test("bundling renames nothing that is public", () => {
  for (const name of Object.keys(library)) assertEquals(library[name].name, sources[name].name);
});
