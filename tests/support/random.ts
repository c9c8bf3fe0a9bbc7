/** A seeded generator (mulberry32). The same seed gives the same values on every rank. */
export class Random {
  #state: number;

  /** Several numbers, such as a seed and a rank, give a stream of their own. */
  constructor(...seeds: number[]) {
    this.#state = 0x9e3779b9;
    for (const seed of seeds) this.#state = this.uint32() ^ Math.imul(seed, 0x85ebca6b);
  }

  uint32(): number {
    let bits = this.#state = (this.#state + 0x6d2b79f5) | 0;
    bits = Math.imul(bits ^ (bits >>> 15), bits | 1);
    bits ^= bits + Math.imul(bits ^ (bits >>> 7), bits | 61);
    return (bits ^ (bits >>> 14)) >>> 0;
  }

  /** From 0 up to, but not including, 1. */
  float(): number {
    return this.uint32() / 2 ** 32;
  }

  /** An integer from `min` to `max`, both included. */
  int(min: number, max: number): number {
    return min + Math.floor(this.float() * (max - min + 1));
  }

  /** An integer from 0 to `max`, each order of magnitude being equally likely. */
  logInt(max: number): number {
    return Math.floor((max + 2) ** this.float()) - 1;
  }

  chance(probability = 0.5): boolean {
    return this.float() < probability;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.int(0, items.length - 1)]!;
  }

  shuffled<T>(items: Iterable<T>): T[] {
    const rest = [...items];
    return Array.from(rest.slice(), () => rest.splice(this.int(0, rest.length - 1), 1)[0]!);
  }
}
