import { assertEquals, assertStringIncludes } from "@std/assert";
import { linesOf, MPICH } from "../mpi/libraries.ts";
import { Random } from "../support/random.ts";
import { testUnless } from "../support/skip.ts";
import { runScript, succeeded, tempDir } from "../support/subprocess.ts";

const EXAMPLE = "examples/kmer_count.ts";

const random = new Random(5);
const sequences = [3000, 4, 700].map((length) =>
  Array.from({ length }, () => random.chance(0.01) ? "N" : random.pick([..."AACGTacg"])).join("")
);
const FASTA = "\ufeff" +
  sequences.map((bases, i) => `>read ${i}\r\n${bases.match(/.{1,7}/g).join("\r\n")}\r\n`).join("");

function countSerially(k: number): string[] {
  const kmers = sequences.flatMap((bases) =>
    [...bases].map((_, at) => bases.slice(at, at + k).toUpperCase())
  ).filter((kmer) => kmer.length === k && !kmer.includes("N"));
  const counts = [...Map.groupBy(kmers, (kmer) => kmer)].map(([kmer, all]) => [kmer, all.length]);
  const top = counts.sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1)).slice(0, 5);
  return [
    `${kmers.length} ${k}-mers, ${counts.length} distinct`,
    ...top.map(([kmer, count]) => `${`${count}`.padStart(8)} ${kmer}`),
  ];
}

async function withFile<T>(text: string, use: (path: string) => Promise<T>): Promise<T> {
  using directory = tempDir();
  await Deno.writeTextFile(`${directory.path}/reads.fa`, text);
  return await use(`${directory.path}/reads.fa`);
}

Deno.test("kmer_count.ts counts as a Map does, across lines and ranks", async () => {
  for (const [k, ranks] of [[4, 3], [31, 5]]) {
    const outcome = await withFile(FASTA, (path) => runScript(EXAMPLE, [path, `${k}`, `${ranks}`]));
    assertEquals(linesOf(succeeded(outcome)), countSerially(k));
  }
});

testUnless(MPICH.missing, "kmer_count.ts gives the same counts under mpiexec", async () => {
  const outcome = await withFile(FASTA, (path) => MPICH.job(2, EXAMPLE, [path, "9"]));
  assertEquals(linesOf(succeeded(outcome)), countSerially(9));
});

Deno.test("kmer_count.ts refuses FASTQ", async () => {
  const { code, stderr } = await withFile(
    "@r\nACGT\n+\nIIII\n",
    (path) => runScript(EXAMPLE, [path]),
  );
  assertEquals(code, 1);
  assertStringIncludes(stderr, "not FASTA");
});
