// Counts the words of a UTF-8 text file, whatever their case. Each rank reads its own lines.
//
//   deno run -A examples/word_count.ts FILE [RANKS]
import { type Communicator, launch } from "../mod.ts";

type Count = [text: string, count: number];

const add = (a: number, b: number) => a + b;
const segmenter = new Intl.Segmenter("en", { granularity: "word" });

/** Unicode's rules need no spaces in Japanese, but are slow, so each distinct token meets them once. */
function wordsIn([token, count]: Count): Count[] {
  const parts = [...segmenter.segment(token.toLowerCase().normalize().replaceAll("’", "'"))];
  return parts.filter((part) => part.isWordLike).map((part) => [part.segment, count]);
}

export default function main(comm: Communicator, path: string) {
  using file = comm.openFile(path);
  const tokens = Iterator.from(file.lines()).flatMap((line) => line.split(/\s+/));
  const distinct = comm.objects.reduceBy(tokens.map((token): Count => [token, 1]), add);
  const words = [...comm.objects.reduceBy(distinct.entries().flatMap(wordsIn), add)];

  const ranking = comm.objects.sort(words, ([a, m], [b, n]) => n - m || (a < b ? -1 : 1));
  const top = comm.objects.allgather(ranking.slice(0, 10)).flat().slice(0, 10);
  const own = { total: words.reduce((sum, [, count]) => sum + count, 0), kinds: words.length };
  const all = comm.reduce(own, "sum");
  if (!all) return;
  console.log(`${all.total} words, ${all.kinds} distinct`);
  for (const [word, count] of top) console.log(`${`${count}`.padStart(8)} ${word}`);
}

if (import.meta.main) {
  const [path, ranks] = Deno.args;
  try {
    if (!path) throw new Error("Usage: word_count.ts FILE [RANKS]");
    await launch(import.meta.url, { ranks: ranks ? Number(ranks) : undefined, args: [path] });
  } catch (error) {
    console.error((error as Error).message);
    Deno.exit(1);
  }
}
