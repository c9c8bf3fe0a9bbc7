import { assert, assertEquals } from "@std/assert";
import * as library from "../mod.ts";
import { runDeno, succeeded } from "./support/subprocess.ts";

const COLLECTIVES = "barrier bcast reduce allreduce scan exscan reduceScatter gather allgather " +
  "alltoall scatter gatherv allgatherv alltoallv scatterv alltoallw";

/** The methods of each class, with a dot before the static ones. */
const METHODS = {
  Communicator: `${COLLECTIVES} ${COLLECTIVES.replace(/\b(?=\w)/g, "i")} send ssend isend recv ` +
    "irecv sendrecv probe iprobe getInfo explain stats dup split cartesian openFile abort free " +
    "issend sendInit recvInit exactSum exactDot exchange sort share report graph " +
    "splitShared subset allocWindow allocShared",
  Info: "get has set delete",
  Memory: ".alloc .wrap .stats .emptyCache subarray copyFrom toArray free",
  MpiRequest: ".waitAll .waitAny .completed wait test cancel then catch finally",
  ParallelFile: "getInfo explain stats size readAt writeAt ireadAt iwriteAt setView setInfo " +
    "setSize readAtAll writeAtAll sync close lines lineChunks head writeOrdered",
  Pool: ".start run submit map stream stats close",
  Region: ".subarray .strided .indexed toArray copyFrom",
};

Deno.test("mod.ts exports the public names and no others", () => {
  const names = [...Object.keys(METHODS), "MpiError", "PROC_NULL", "cuda", "launch"];
  assertEquals(Object.keys(library), [...names, "loadNpy", "saveNpy"].sort());
});

Deno.test("each class has its methods, and can be disposed of if it holds anything", () => {
  for (const [name, methods] of Object.entries(METHODS)) {
    const methodOf = (method: string) =>
      method.startsWith(".") ? library[name][method.slice(1)] : library[name].prototype[method];
    assertEquals(methods.split(" ").filter((method) => typeof methodOf(method) !== "function"), []);
  }
  for (const { prototype } of [library.Communicator, library.Memory, library.ParallelFile]) {
    assert(Symbol.dispose in prototype);
  }
  assert(Symbol.asyncDispose in library.Pool.prototype);
  assert(library.MpiError.prototype instanceof Error);
});

Deno.test("the types infer results, and misuse does not compile", async () => {
  succeeded(await runDeno(["check", "--no-lock", "tests/comm/programs/typed_usage.ts"]));
});
