/** Cuts `length` elements into `parts` even blocks. The first blocks take the remainder. */
export function evenCounts(length: number, parts: number): number[] {
  const base = Math.floor(length / parts), extra = length % parts;
  return Array.from({ length: parts }, (_, part) => base + Number(part < extra));
}

/** Where each block starts, and after the last of them, the total. */
export function offsetsOf(counts: readonly number[]): number[] {
  const offsets = [0];
  for (const count of counts) offsets.push(offsets.at(-1)! + count);
  return offsets;
}

export function totalOf(counts: readonly number[]): number {
  return counts.reduce((total, count) => total + count, 0);
}

/** A small fingerprint by which ranks can tell that their lists differ. */
export function fingerprintOf(counts: readonly number[]): number {
  return counts.reduce((hash, count) => Math.imul(hash ^ count, 0x01000193), 17) >>> 2;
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
