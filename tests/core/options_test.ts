import { assertThrows } from "@std/assert";
import { checkOptions } from "../../src/core/options.ts";

const KNOWN = ["source", "tag", "sendCounts", "recvCounts"];
const refuses = (options, words) =>
  assertThrows(() => checkOptions("act", options, KNOWN), TypeError, words);

Deno.test("checkOptions() accepts known keys, or nothing", () => {
  for (const options of [undefined, null, {}, Object.create(null), { tag: 1, source: undefined }]) {
    checkOptions("act", options, KNOWN);
  }
});

Deno.test("checkOptions() names an unknown key, and the one meant", () => {
  for (const key of ["src", "Source", "sorce", "sourse", "sources", "suorce"]) {
    refuses({ [key]: 1 }, `Cannot act: there is no option "${key}"; use source`);
  }
  refuses({ send_counts: [] }, "use sendCounts");
  refuses({ counts: [] }, "use sendCounts or recvCounts");
  for (const key of ["length", "toString", "force"]) {
    refuses({ [key]: 1 }, `"${key}"; the options are source, tag`);
  }
});

Deno.test("checkOptions() refuses what cannot hold options", () => {
  const bytes = new ArrayBuffer(8);
  for (const options of [0, "", true, [], [1], new Int8Array(0), bytes, new Map(), () => {}]) {
    refuses(options, "pass an object that names them");
  }
});
