// `logging.ts PATTERN RANKS TAGGED`
import { type Communicator, launch } from "../../../mod.ts";

if (!import.meta.main && Deno.args[0] === "variety") console.log("while loading");

const PATTERNS = {
  manyLines({ rank }: Communicator) {
    for (let i = 0; i < 1000; i++) {
      // Some lines are longer than a pipe takes in one write.
      console.log("rank", rank, "line", i, String(rank).repeat(i % 100 === 0 ? 10_000 : 20));
    }
  },
  variety() {
    console.log("two\nlines\n");
    console.log();
    console.info("%s is %d%%", "half", 50, "and 100%s");
    console.debug({ a: { b: { c: { d: [1n, "text"] } } } }, new Map([[1, new Set([2])]]));
    console.group("group");
    console.log("inside\nthe group");
    console.groupEnd();
    console.count();
    console.table([{ a: 1 }, { a: "b" }]);
    console.dir({ text: "quoted" });
    console.warn("warned");
    console.error(new Float32Array(2));
    console.assert(false, "asserted");
  },
};

export default function main(comm: Communicator, pattern: keyof typeof PATTERNS) {
  comm.barrier();
  PATTERNS[pattern](comm);
}

if (import.meta.main) {
  const [pattern, ranks, tagged] = Deno.args;
  await launch(import.meta.url, { ranks: +ranks!, tagOutput: tagged === "true", args: [pattern] });
}
