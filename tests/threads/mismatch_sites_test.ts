import { assertEquals } from "@std/assert";
import { swapSites } from "../../src/backends/threads/mismatch_sites.ts";

// Outside a job this thread is thread 0, so it can read its own answer as a peer would.
Deno.test("swapSites() never rewrites an answer, which a peer may be reading", () => {
  assertEquals(swapSites("first call", " at app.ts:1", 0), " at app.ts:1");
  assertEquals(swapSites("second call", " at app.ts:2", 0), "");
  assertEquals(swapSites("first call", " at app.ts:3", 0), " at app.ts:1");
});
