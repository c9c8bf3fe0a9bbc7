// Counts the words of a UTF-8 text file, whatever their case. Each rank reads its own part.
//
//   deno run -A examples/word_count.ts FILE [RANKS]
import { type Communicator, launch } from "../mod.ts";

type Counts = Map<string, number>;

const BLOCK_BYTES = 1 << 22;
const SHOWN = 10;

function add(counts: Counts, key: string, count: number): void {
  counts.set(key, (counts.get(key) ?? 0) + count);
}

/** The bytes from `start` to `end`, or to the end of the file. */
function read(file: Deno.FsFile, start: number, end: number): Uint8Array {
  const bytes = new Uint8Array(end - start);
  file.seekSync(start, Deno.SeekMode.Start);
  let filled = 0;
  for (let count; filled < bytes.length && (count = file.readSync(bytes.subarray(filled)));) {
    filled += count;
  }
  return bytes.subarray(0, filled);
}

/** The first place from `position` on where the file can be cut without cutting a word. */
function nextBreak(file: Deno.FsFile, position: number): number {
  while (position > 0) {
    const bytes = read(file, position, position + 4096);
    // No byte of a longer UTF-8 character is below 128.
    const space = bytes.findIndex((byte) => byte === 32 || (byte >= 9 && byte <= 13));
    if (space >= 0 || bytes.length === 0) return position + Math.max(space, 0);
    position += bytes.length;
  }
  return 0;
}

function decode(bytes: Uint8Array, path: string): string {
  try {
    // A zero byte is valid, but is the mark of UTF-16 or of a file that is not text.
    if (!bytes.includes(0)) return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch { /* Reported below. */ }
  throw new TypeError(`Cannot count the words of ${path}: it is not UTF-8 text; convert it first`);
}

/** Counts what stands between spaces in this rank's share of the file. */
function countTokens({ rank, size }: Communicator, path: string): Counts {
  const info = Deno.statSync(path);
  if (!info.isFile) {
    throw new TypeError(`Cannot count the words of ${path}: it is not a plain file`);
  }
  using file = Deno.openSync(path);
  const startOf = (r: number) => nextBreak(file, Math.floor(info.size * r / size));
  const tokens: Counts = new Map();
  for (let start = startOf(rank), last = startOf(rank + 1); start < last;) {
    const end = start + BLOCK_BYTES < last ? nextBreak(file, start + BLOCK_BYTES) : last;
    for (const token of decode(read(file, start, end), path).split(/\s+/)) add(tokens, token, 1);
    start = end;
  }
  return tokens;
}

/** Finds the words in each distinct token, by Unicode's rules, which need no spaces in Japanese. */
function countWords(tokens: Counts): Counts {
  const segmenter = new Intl.Segmenter("en", { granularity: "word" });
  const words: Counts = new Map();
  for (const [token, count] of tokens) {
    const folded = token.toLowerCase().normalize().replaceAll("’", "'");
    for (const { segment, isWordLike } of segmenter.segment(folded)) {
      if (isWordLike) add(words, segment, count);
    }
  }
  return words;
}

export default function main(comm: Communicator, path: string) {
  const words = comm.objects.reduce(countWords(countTokens(comm, path)), (left, right) => {
    for (const [word, count] of right) add(left, word, count);
    return left;
  });
  if (!words) return;

  const ranking = [...words].sort(([a, m], [b, n]) => n - m || (a < b ? -1 : 1));
  const total = ranking.reduce((sum, [, count]) => sum + count, 0);
  console.log(`${total} words, ${words.size} distinct`);
  for (const [word, count] of ranking.slice(0, SHOWN)) {
    console.log(`${`${count}`.padStart(8)} ${word}`);
  }
}

if (import.meta.main) {
  const [path, ranks] = Deno.args;
  try {
    if (!path) throw new Error("Usage: word_count.ts FILE [RANKS]");
    await launch(import.meta.url, { ranks: ranks ? Number(ranks) : undefined, args: [path] });
  } catch (error) {
    const { cause, message } = error as Error;
    console.error(cause instanceof Error ? cause.message : message);
    Deno.exit(1);
  }
}
