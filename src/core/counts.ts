/** Cuts `length` elements into `parts` even blocks. The first blocks take the remainder. */
export function evenCounts(length: number, parts: number): number[] {
  const counts = new Array<number>(parts), extra = length % parts, base = (length - extra) / parts;
  for (let part = 0; part < parts; part++) counts[part] = part < extra ? base + 1 : base;
  return counts;
}

/** Where each block starts, and after the last of them, the total. */
export function offsetsOf(counts: readonly number[]): number[] {
  const offsets = [0];
  for (const count of counts) offsets.push(offsets.at(-1)! + count);
  return offsets;
}

/** The sum of the counts before index `end`. */
export function totalOf(counts: readonly number[], end: number = counts.length): number {
  let total = 0;
  for (let i = 0; i < end; i++) total += counts[i]!;
  return total;
}

/** A small fingerprint by which ranks can tell that their lists differ. */
export function fingerprintOf(counts: readonly number[]): number {
  let hash = 17;
  for (let i = 0; i < counts.length; i++) hash = Math.imul(hash ^ counts[i]!, 0x01000193);
  return hash >>> 2;
}

/** Writes ascending ranks as in "ranks 0-3, 7". */
export function listRanks(ranks: readonly number[]): string {
  const runs: string[] = [];
  for (let first = 0, last = 0; first < ranks.length; first = ++last) {
    while (ranks[last + 1] === ranks[last]! + 1) last++;
    if (last - first > 1) runs.push(`${ranks[first]}-${ranks[last]}`);
    else runs.push(...ranks.slice(first, last + 1).map(String));
  }
  return `${ranks.length === 1 ? "rank" : "ranks"} ${runs.join(", ")}`;
}

/** The same for text. */
export function fingerprintOfText(text: string): number {
  let hash = 17;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 0;
}
