import { assertEquals, assertMatch } from "@std/assert";
import { sitesOf } from "../../src/backends/threads/mismatch_sites.ts";

// Outside a job this thread is thread 0, so it can read its own answer as a peer would.
Deno.test("sitesOf() never rewrites an answer, which a peer may be reading", () => {
  const [ours, theirs] = sitesOf("first call", true, 0);
  assertMatch(ours, /^ at mismatch_sites_test\.ts:\d+$/);
  assertEquals(theirs, ours);
  assertEquals(sitesOf("second call", true, 0)[1], "");
});
