// Prints the SHA-256 of every file under a folder, as sha256sum does, with a progress bar. Each file
// is a task, and goes to whichever rank is free.
//
//   deno run -A examples/checksums.ts FOLDER [RANKS]
//   mpi4deno -n 4 examples/checksums.ts FOLDER
import { createHash } from "node:crypto";
import { join } from "node:path";
import { type Communicator, Pool } from "../mod.ts";

const USAGE = "Usage: checksums.ts FOLDER [RANKS]";
const BAR_WIDTH = 30;
const block = new Uint8Array(1 << 20);

export function checksum(path: string): string {
  using file = Deno.openSync(path);
  const hash = createHash("sha256");
  for (let count; (count = file.readSync(block)) !== null;) hash.update(block.subarray(0, count));
  return hash.digest("hex");
}

function* filesUnder(folder: string): Generator<string> {
  for (const { name, isDirectory, isFile } of Deno.readDirSync(folder)) {
    if (isDirectory) yield* filesUnder(join(folder, name));
    else if (isFile) yield join(folder, name);
  }
}

function drawBar(done: number, total: number): void {
  const bar = "#".repeat(Math.floor(BAR_WIDTH * done / total)).padEnd(BAR_WIDTH, ".");
  const end = done === total ? "\n" : "";
  Deno.stderr.writeSync(new TextEncoder().encode(`\r[${bar}] ${done} of ${total}${end}`));
}

function print(paths: string[], sums: string[]): void {
  paths.forEach((path, i) => console.log(`${sums[i]}  ${path}`));
}

/** The same inside a job, which is what the command runs, on a cluster too. */
export default async function main(comm: Communicator, folder?: string) {
  if (!folder) throw new Error(USAGE);
  const paths = comm.rank === 0 ? [...filesUnder(folder)].sort() : [];
  const sums = await comm.objects.map(paths, checksum, {
    onProgress: (done) => drawBar(done, paths.length),
  });
  if (sums) print(paths, sums);
}

if (import.meta.main) {
  const [folder, ranks] = Deno.args;
  if (!folder) {
    console.error(USAGE);
    Deno.exit(2);
  }
  const paths = [...filesUnder(folder)].sort();
  await using pool = await Pool.start<typeof import("./checksums.ts")>(import.meta.url, {
    ranks: ranks ? Number(ranks) : undefined,
  });
  const sums = await pool.map("checksum", paths, {
    onProgress: (done) => drawBar(done, paths.length),
  });
  print(paths, sums);
}
