import { assertEquals, assertMatch } from "@std/assert";
import { repoPath, runScript, succeeded } from "../support/subprocess.ts";

const PROGRAM = repoPath("tests/launch/programs/logging.ts");

for (const tagged of [false, true]) {
  Deno.test(`eight ranks give 8,000 whole lines, ${tagged ? "with" : "without"} tagOutput`, async () => {
    const { stdout } = succeeded(
      await runScript(PROGRAM, ["manyLines", "8", String(tagged)], { flags: ["--allow-read"] }),
    );
    const lines = stdout.trimEnd().split("\n");
    assertEquals(lines.length, 8000);
    for (let rank = 0; rank < 8; rank++) {
      const start = `${tagged ? `[${rank}] ` : ""}rank ${rank} line `;
      const expected = Array.from(
        { length: 1000 },
        (_, i) => `${start}${i} ${String(rank).repeat(i % 100 === 0 ? 10_000 : 20)}`,
      );
      assertEquals(lines.filter((line) => line.startsWith(start)), expected);
    }
  });
}

Deno.test("tagOutput changes nothing in what Deno's console prints but the tag", async () => {
  const [plain, tagged] = await Promise.all(
    ["false", "true"].map(async (tag) =>
      succeeded(await runScript(PROGRAM, ["variety", "1", tag]))
    ),
  );
  assertMatch(plain.stdout, /^while loading\n/);
  assertMatch(plain.stderr, /^warned\n/);
  for (const stream of ["stdout", "stderr"]) {
    assertEquals(tagged[stream], plain[stream].replace(/^(?=.*\n)/gm, "[0] "));
  }
});
