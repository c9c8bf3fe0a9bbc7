import { assertEquals, assertStringIncludes } from "@std/assert";
import { createHash } from "node:crypto";
import { runScript, succeeded, tempDir } from "../support/subprocess.ts";

Deno.test("checksums.ts hashes every file under a folder, and fills its bar", async () => {
  using dir = tempDir();
  Deno.mkdirSync(`${dir.path}/inner`);
  const files = Object.entries({ "a": "", "inner/b": "x".repeat(3 << 20), "z": "text" });
  for (const [name, text] of files) Deno.writeTextFileSync(`${dir.path}/${name}`, text);
  const { stdout, stderr } = succeeded(
    await runScript("examples/checksums.ts", [dir.path, "2"], { flags: ["-R"] }),
  );
  const lineOf = ([name, text]: string[]) =>
    `${createHash("sha256").update(text).digest("hex")}  ${dir.path}/${name}\n`;
  assertEquals(stdout, files.map(lineOf).join(""));
  assertStringIncludes(stderr, `[${"#".repeat(30)}] 3 of 3\n`);
});
