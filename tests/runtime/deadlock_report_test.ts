import { assertEquals } from "@std/assert";
import { deadlockError, RETURNED_TEXT, type Wait } from "../../src/runtime/deadlock_report.ts";

const linesFor = (size: number, waitOf: (rank: number) => Wait) =>
  deadlockError(Array.from({ length: size }, (_, rank) => waitOf(rank))).message.split("\n  ");
const receiving = (source: number): Wait => [`recv(source ${source}, tag 7) at app.ts:3`, [source]];
const inBarrier = (missing: number): Wait => ["barrier() at app.ts:9", [missing]];

Deno.test("deadlockError() tells of a ring of any size in one line", () => {
  assertEquals(linesFor(10_000, (rank) => receiving((rank + 1) % 10_000)), [
    "Deadlock: no rank can go on, and 10000 wait in a cycle: 0 -> 1 -> 2 -> 3 -> 4 -> 5 -> 6 -> ... -> 9999 -> 0",
    "ranks 0-9999 wait in recv(source rank + 1, tag 7) at app.ts:3",
  ]);
});

Deno.test("deadlockError() puts a cycle first, and then the odd one out", () => {
  const odd = { 40: receiving(41), 41: receiving(40), 7: [RETURNED_TEXT, []] };
  assertEquals(linesFor(64, (rank) => odd[rank] ?? inBarrier(40)), [
    "Deadlock: no rank can go on, and 2 wait in a cycle: 40 -> 41 -> 40",
    "rank 40 waits in recv(source 41, tag 7) at app.ts:3",
    "rank 41 waits in recv(source 40, tag 7) at app.ts:3",
    "rank 7 has returned",
    "ranks 0-6, 8-39, 42-63 wait in barrier() at app.ts:9",
  ]);
});

Deno.test("deadlockError() counts the ranks that it has no room to name", () => {
  const lines = linesFor(100, (rank) => [`recv(source 0, tag ${rank})`, []]);
  assertEquals([lines.length, lines.at(-1)], [18, "84 more ranks wait elsewhere"]);
});
