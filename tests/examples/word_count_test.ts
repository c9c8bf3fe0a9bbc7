import { assertEquals, assertStringIncludes } from "@std/assert";
import { runScript, succeeded, tempDir } from "../support/subprocess.ts";

async function count(contents: string | Uint8Array, ranks: number) {
  using dir = tempDir();
  const path = `${dir.path}/text.txt`;
  await Deno.writeFile(path, new Uint8Array(await new Blob([contents]).arrayBuffer()));
  return await runScript("examples/word_count.ts", [path, `${ranks}`], { flags: ["-R"] });
}

async function countLines(contents: string, ranks: number) {
  return succeeded(await count(contents, ranks)).stdout.trim().split(/\n */);
}

Deno.test("word_count.ts gives the same answer at every rank count", async () => {
  const text =
    "\ufeffCafé, cafe\u0301 CAFÉ!\r\nDon’t\u00a0don't\t“слово” Слово — 猫と犬と猫 😀 café";
  for (const ranks of [1, 2, 7]) {
    assertEquals(await countLines(text, ranks), [
      "13 words, 6 distinct",
      ...["4 café", "2 don't", "2 слово", "2 と", "2 猫", "1 犬"],
    ]);
  }
});

Deno.test("word_count.ts takes an empty file, one long word, and parts of several blocks", async () => {
  assertEquals(await countLines("", 2), ["0 words, 0 distinct"]);
  const word = "ж".repeat(9000);
  assertEquals(await countLines(word, 3), ["1 words, 1 distinct", `1 ${word}`]);
  assertEquals(await countLines("überall ist wasser ist\n".repeat(400_000), 2), [
    "1600000 words, 3 distinct",
    ...["800000 ist", "400000 wasser", "400000 überall"],
  ]);
});

Deno.test("word_count.ts refuses Latin-1 and UTF-16 in one line", async () => {
  for (const bytes of [Uint8Array.of(0x63, 0x61, 0x66, 0xe9), Uint8Array.of(0x68, 0, 0x69, 0)]) {
    const { code, stdout, stderr } = await count(bytes, 2);
    assertEquals([code, stdout, stderr.trim().split("\n").length], [1, "", 1]);
    assertStringIncludes(stderr, "UTF-8");
  }
});
