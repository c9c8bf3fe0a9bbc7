// The allocator's speed, the effect of its rounding and alignment, and what huge pages give.
//
//   deno task bench:memory [speed] [traces] [huge-pages]
//   deno task bench:memory --write-docs
import { parseArgs } from "node:util";
import { type Communicator, launch, Memory } from "../../mod.ts";
import { hugePageStatus } from "../../src/memory/huge_pages.ts";
import { addressOfMemory } from "../../src/bundle/internals.generated.js";
import { MIB, runBatchTrace, runPaddingTrace } from "../memory/fake_source.ts";
import { mappingsOver } from "../memory/smaps.ts";
import { Random } from "../support/random.ts";
import { formatFigure } from "./comparisons.ts";
import { publishBlocks } from "./pages.ts";
import { measure } from "./programs/timing.ts";
import { describeMachine } from "./setting.ts";
import { median } from "./statistics.ts";
import { markdownTable } from "./tables.ts";

/** What has been printed, by the name of its block in docs/memory.md. */
const blocks: Record<string, string> = {};

const print = (block: string, heading: string[], rows: (string | number)[][]) => {
  const cell = (value: string | number) => typeof value === "number" ? formatFigure(value) : value;
  blocks[block] = markdownTable(heading, rows.map((row) => row.map(cell)));
  console.log(`${blocks[block]}\n`);
};

/** Nanoseconds per call, in the median of seven batches. */
function time(calls: number, step: (call: number) => unknown): number {
  return median(Array.from({ length: 7 }, () => {
    const start = performance.now();
    for (let call = 0; call < calls; call++) step(call);
    return (performance.now() - start) * 1e6 / calls;
  }));
}

function touchEveryPage(array: Float32Array): void {
  for (let i = 0; i < array.length; i += 1024) array[i] = 1;
}

function speed(): void {
  const fresh = time(500, () => touchEveryPage(new Float32Array(MIB / 4)));
  const cached = time(50_000, () => Memory.alloc(Float32Array, MIB / 4).free());
  const touched = time(20_000, () => {
    using memory = Memory.alloc(Float32Array, MIB / 4);
    touchEveryPage(memory.array);
  });
  print("speed", ["1 MiB", "µs", "Speed-up"], [
    ["`new Float32Array`, and a write to every page", fresh / 1e3, ""],
    ["`Memory.alloc` and `free`", cached / 1e3, fresh / cached],
    ["the same, with `array` and a write to every page", touched / 1e3, fresh / touched],
  ]);

  const rows = [1_000, 10_000, 100_000].map((count) => {
    const random = new Random(count);
    const allocate = () => Memory.alloc(Uint8Array, random.int(1, 16384));
    // Freeing every other block leaves as many free blocks as live ones.
    const live = Array.from({ length: 2 * count }, allocate).filter((memory, index) =>
      index % 2 === 0 || memory.free()
    );
    const { freeBlocks } = Memory.stats();
    const nanoseconds = time(20_000, () => allocate().free());
    for (const memory of live) memory.free();
    Memory.emptyCache();
    return [String(count), String(freeBlocks), nanoseconds / 1e3];
  });
  print("scaling", ["Live blocks", "Free blocks", "µs to allocate and free"], rows);
}

function traces(): void {
  const SEEDS = 50;
  print(
    "rounding",
    ["Divisions", "Chunk allocations", "Peak reserved MiB"],
    [0, 2, 4, 8].map((divisions) => {
      const runs = Array.from({ length: SEEDS }, (_, seed) => runBatchTrace(divisions, seed));
      const mean = (key: "chunkAllocations" | "peakReservedBytes") =>
        runs.reduce((sum, stats) => sum + stats[key], 0) / SEEDS;
      return [String(divisions), mean("chunkAllocations"), mean("peakReservedBytes") / MIB];
    }),
  );
  print(
    "padding",
    ["Source", "Free blocks at the peak", "Slivers at the end"],
    [0, 256].map((padding) => {
      const { peakFreeBlocks, slivers } = runPaddingTrace(padding);
      return [padding ? "padded by 256 bytes" : "aligned", String(peakFreeBlocks), String(slivers)];
    }),
  );
}

const HUGE_PAGE_MEASURES = [
  "First touch of 256 MiB, ms",
  "The same, just after releasing as much, ms",
  "Dependent random read in 256 MiB, ns",
  "Allreduce of 64 MiB on 2 ranks, ms",
  "The same into a block fresh from the system, ms",
  "MiB of the 256 in huge pages, by smaps",
];

function touchAndChase(): [touchMs: number, readNs: number, hugeMib: number] {
  using memory = Memory.alloc(Float32Array, 64 * MIB);
  const { array } = memory;
  const start = performance.now();
  touchEveryPage(array);
  const touchMs = performance.now() - start;
  // Each index depends on the last read, so the processor cannot overlap the misses.
  let index = 0;
  const readNs = time(200_000, () => {
    index = Math.imul(index, 1664525) + 1013904223 + (array[index]! >> 1) & 64 * MIB - 1;
  });
  const mappings = Deno.build.os === "linux" ? mappingsOver(addressOfMemory(memory), 1) : [];
  return [touchMs, readNs, (mappings[0]?.hugeBytes ?? 0) / MIB];
}

export default function hugePageFigures(comm: Communicator): number[] {
  // A virtual machine's host may take back pages that stay free, which the first pass then pays for.
  const [coldTouchMs] = comm.rank === 0 ? touchAndChase() : [0];
  Memory.emptyCache();
  const [touchMs, readNs, hugeMib] = comm.rank === 0 ? touchAndChase() : [0, 0, 0];
  Memory.emptyCache();
  const allocate = () => Memory.alloc(Float32Array, 16 * MIB);
  using data = allocate();
  data.array.fill(1);
  const intoCached = () => {
    using into = allocate();
    comm.allreduce(data, "sum", { into });
  };
  const warm = measure(comm, intoCached, 100);
  const cold = measure(comm, () => (Memory.emptyCache(), intoCached()), 100);
  return [coldTouchMs, touchMs, readNs, warm / 1e3, cold / 1e3, hugeMib];
}

async function hugePages(): Promise<void> {
  const { reason, mode } = hugePageStatus();
  console.log(reason ? `Huge pages are unavailable: ${reason}\n` : `The kernel's mode: ${mode}\n`);
  const runs: Record<string, number[][]> = { off: [], on: [] };
  for (let round = 0; round < 5; round++) {
    for (const setting of ["off", "on"]) {
      const [figures] = await launch<typeof hugePageFigures>(import.meta.url, {
        ranks: 2,
        allocConf: `huge_pages:${setting}`,
      });
      runs[setting]!.push(figures!);
    }
  }
  print(
    "huge pages",
    ["", "`huge_pages:off`", "`huge_pages:on`"],
    HUGE_PAGE_MEASURES.map((label, row) => [
      label,
      ...Object.values(runs).map((rounds) => median(rounds.map((figures) => figures[row]!))),
    ]),
  );
}

if (import.meta.main) {
  const sections: Record<string, () => unknown> = { speed, traces, "huge-pages": hugePages };
  const { values, positionals } = parseArgs({
    args: Deno.args,
    allowPositionals: true,
    options: { "write-docs": { type: "boolean" } },
  });
  if (values["write-docs"] && positionals.length > 0) {
    throw new RangeError("Cannot publish a part of a run: --write-docs takes no section");
  }
  for (const name of positionals.length > 0 ? positionals : Object.keys(sections)) {
    if (!Object.hasOwn(sections, name)) {
      throw new RangeError(`Cannot run "${name}"; choose from ${Object.keys(sections).join(", ")}`);
    }
    await sections[name]!();
  }
  if (values["write-docs"]) {
    const setting = `Measured on ${await describeMachine([])}.`;
    await publishBlocks("docs/memory.md", { ...blocks, setting });
  }
}
