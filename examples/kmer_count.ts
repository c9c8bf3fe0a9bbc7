// Counts the k-mers of a FASTA file in a hash table that is spread over the ranks. Each rank reads
// its own lines, and updates whichever part of the table a k-mer falls in, with no message.
//
//   deno run -A examples/kmer_count.ts FILE [K] [RANKS]
import { type Communicator, launch, type MpiWindow } from "../mod.ts";

const BASES = "ACGT";

/** A slot is a key and its count. Keys are stored plus one, so that 0 marks a free slot. */
class Table implements Disposable {
  readonly #window: MpiWindow<BigInt64Array>;

  constructor(readonly comm: Communicator, readonly slotsPerRank: number) {
    this.#window = comm.allocWindow(BigInt64Array, 2 * slotsPerRank);
  }

  add(kmer: bigint): void {
    const { comm: { size }, slotsPerRank } = this, key = kmer + 1n;
    const hash = Number(BigInt.asUintN(64, key * 0x9e3779b97f4a7c15n) >> 12n) / 2 ** 52;
    for (let slot = Math.floor(hash * size * slotsPerRank);; slot++) {
      const rank = Math.floor(slot / slotsPerRank) % size, at = 2 * (slot % slotsPerRank);
      const found = this.#window.compareExchange(0n, key, rank, at);
      if (found === 0n || found === key) {
        return void this.#window.fetchAndOp(1n, "sum", rank, at + 1);
      }
    }
  }

  /** Collective. The k-mers in this rank's part, with their counts. */
  *entries(): Generator<[bigint, number]> {
    this.#window.fence();
    const { local } = this.#window;
    for (let at = 0; at < local.length; at += 2) {
      if (local[at] !== 0n) yield [local[at]! - 1n, Number(local[at + 1])];
    }
  }

  [Symbol.dispose](): void {
    this.#window[Symbol.dispose]();
  }
}

/** A line's bases. A header, like any letter but A, C, G and T, ends a run of them. */
function basesIn(line: string): string {
  if (/^[>;]/.test(line)) return "N";
  const bases = line.replace(/\s/g, "").toUpperCase(), wrong = /[^A-Z*-]/.exec(bases);
  if (wrong) throw new Error(`The file is not FASTA: a sequence has ${JSON.stringify(wrong[0])}`);
  return bases;
}

function parseWords(): { path: string; k: number; ranks: number | undefined } {
  const [path, k = "21", ranks] = Deno.args;
  if (!path || !/^\d+$/.test(k) || +k < 1 || +k > 31) {
    throw new Error("Usage: kmer_count.ts FILE [K from 1 to 31] [RANKS]");
  }
  return { path, k: +k, ranks: ranks ? Number(ranks) : undefined };
}

export default function main(comm: Communicator) {
  const { path, k } = parseWords();
  using file = comm.openFile(path);
  // There are no more k-mers than bytes, so the table is at most half full.
  using table = new Table(comm, Math.ceil(2 * Math.min(file.size(), 4 ** k) / comm.size) + 1);
  let kmer = 0n, run = 0, head = "";
  const feed = (bases: string) => {
    for (const base of bases) {
      const code = BASES.indexOf(base);
      run = code < 0 ? 0 : run + 1;
      kmer = BigInt.asUintN(2 * k, kmer << 2n | BigInt(code & 3));
      if (run >= k) table.add(kmer);
    }
  };
  for (const line of file.lines()) {
    const bases = basesIn(line);
    head += bases.slice(0, k - 1 - head.length);
    feed(bases);
  }
  // The k-mers that begin in this rank's last lines end in the next ranks' first.
  feed(comm.objects.allgather(head).slice(comm.rank + 1).join("").slice(0, k - 1));

  const spell = (kmer: bigint) =>
    kmer.toString(4).padStart(k, "0").replace(/./g, (digit) => BASES[+digit]!);
  const byCount = ([a, m]: [bigint, number], [b, n]: [bigint, number]) => n - m || (a < b ? -1 : 1);
  const own = { total: 0, kinds: 0 };
  let top: [bigint, number][] = [];
  for (const entry of table.entries()) {
    own.total += entry[1];
    own.kinds++;
    if (top.length < 5 || byCount(entry, top[4]!) < 0) {
      top = [...top, entry].sort(byCount).slice(0, 5);
    }
  }
  const all = comm.reduce(own, "sum"), tops = comm.objects.gather(top);
  if (!all || !tops) return;
  console.log(`${all.total} ${k}-mers, ${all.kinds} distinct`);
  for (const [kmer, count] of tops.flat().sort(byCount).slice(0, 5)) {
    console.log(`${`${count}`.padStart(8)} ${spell(kmer)}`);
  }
}

if (import.meta.main) {
  try {
    await launch(import.meta.url, { ranks: parseWords().ranks });
  } catch (error) {
    console.error((error as Error).message);
    Deno.exit(1);
  }
}
