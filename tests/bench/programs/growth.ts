// `growth.ts SCALE CELL...`: what an item costs among ten times the usual count, over its cost among
// the usual count, on two ranks. A cell is "CASE:time" or "CASE:memory". It needs V8's --expose-gc.
import { type Communicator, launch, MpiRequest } from "../../../mod.ts";
import { heap } from "../../../src/bundle/internals.generated.js";
import { BLOCKS_USED } from "../../../src/runtime/layout.ts";

declare function gc(): void;

/** Both ranks call `atPeak`, while the most items exist. Its own time does not count. */
type Case = (comm: Communicator, count: number, atPeak: () => void) => unknown;
type Start = (comm: Communicator, item: number) => MpiRequest;

/** Less memory than this is noise. */
const FLOOR_BYTES = 2 ** 19;
/** One `waitAny` reads its whole array, so a program with many requests gives it the oldest few. */
const WINDOW = 32;
const [word, large] = [new Int32Array(1), new Uint8Array(9000)];

/** Each may begin to wait, and returns the rest of the wait. */
const WAYS: Record<string, (requests: MpiRequest[]) => () => unknown> = {
  "in-order": (requests) => () => MpiRequest.waitAll(requests),
  "reversed": (requests) => () => MpiRequest.waitAll(requests.reverse()),
  "waitAny": (requests) => () => {
    const window = requests.slice(0, WINDOW);
    for (let next = WINDOW; window.length > 0; next++) {
      const { index } = MpiRequest.waitAny(window);
      window.splice(index, 1, ...requests.slice(next, next + 1));
    }
  },
  "Promise.all"(requests) {
    const all = Promise.all(requests);
    return () => all;
  },
};

const reduceWord: Start = (comm) => comm.iallreduce(word, "max", { into: word });

/** The usual count, how rank 0 starts a request, and how rank 1 answers it afterwards. */
const REQUESTS: Record<string, [number, Start, Start]> = {
  "receives": [
    3000,
    (comm, tag) => comm.irecv(word, { tag }),
    (comm, tag) => comm.isend(word, 0, { tag }),
  ],
  "large-sends": [600, (comm) => comm.isend(large, 1), (comm) => comm.irecv(large)],
  "collectives": [1500, reduceWord, reduceWord],
};

function pendingRequests(first: Start, answer: Start, way: string): Case {
  return async (comm, count, atPeak) => {
    const startAll = (start: Start) =>
      WAYS[way]!(Array.from({ length: count }, (_, item) => start(comm, item)));
    const finish = comm.rank === 0 ? startAll(first) : undefined;
    await undefined;
    atPeak();
    await (finish ?? startAll(answer))();
  };
}

const CASES: Record<string, [usual: number, Case]> = {
  ...Object.fromEntries(
    Object.entries(REQUESTS).flatMap(([kind, [usual, first, answer]]) =>
      Object.keys(WAYS).map((
        way,
      ) => [`${kind}/${way}`, [usual, pendingRequests(first, answer, way)]])
    ),
  ),
  "unreceived-messages": [6000, (comm, count, atPeak) => {
    for (let tag = 0; tag < count; tag++) comm.send(word, 1 - comm.rank, { tag });
    comm.probe({ tag: count - 1 });
    atPeak();
    for (let tag = count - 1; tag >= 0; tag--) comm.recv(word, { tag });
  }],
  "live-communicators": [200, (comm, count, atPeak) => {
    const all = Array.from({ length: count }, () => comm.dup());
    atPeak();
    for (const copy of all) copy.barrier();
    for (const copy of all) copy.free();
  }],
  "freed-communicators": [200, (comm, count, atPeak) => {
    for (let made = 0; made < count; made++) {
      using copy = comm.dup();
      copy.bcast(large);
    }
    atPeak();
  }],
};

/** The shared heap counts by its high-water mark, so the smaller count must come first. */
function bytesInUse(): number {
  gc();
  return Deno.memoryUsage().heapUsed + heap.load(BLOCKS_USED);
}

export default async function main(world: Communicator, name: string, scale: number) {
  const [usual, run] = CASES[name]!, comm = world.dup(), before = bytesInUse();
  const measure = async (count: number) => {
    let bytes = 0, paused = 0;
    world.barrier();
    const start = performance.now();
    await run(comm, Math.ceil(count), () => {
      world.barrier();
      paused -= performance.now();
      bytes = Math.max(FLOOR_BYTES, bytesInUse() - before);
      world.barrier();
      paused += performance.now();
    });
    world.barrier();
    return { ms: performance.now() - start - paused, bytes };
  };
  await measure(scale * usual);
  const [few, many] = [await measure(scale * usual), await measure(10 * scale * usual)];
  const held = name === "freed-communicators" ? 1 : 10;
  return { time: many.ms / few.ms / 10, memory: many.bytes / few.bytes / held, few, many };
}

if (import.meta.main) {
  const [scale, ...cells] = Deno.args;
  for (const name of new Set(cells.map((cell) => cell.split(":")[0]!))) {
    const options = { ranks: 2, args: [name, Number(scale)] as [string, number] };
    const { time, memory, few, many } = (await launch<typeof main>(import.meta.url, options))[0]!;
    console.log(`${name}:time ${time} (${few.ms.toFixed(1)} and ${many.ms.toFixed(1)} ms)`);
    console.log(`${name}:memory ${memory} (${few.bytes} and ${many.bytes} bytes)`);
  }
}
