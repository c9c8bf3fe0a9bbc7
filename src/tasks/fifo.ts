/** A queue whose operations take constant time. `Array.shift` does not, on a long array. */
export class Fifo<T> {
  #entries: (T | undefined)[] = [];
  #head = 0;

  get first(): T | undefined {
    return this.#entries[this.#head];
  }

  push(entry: T): void {
    this.#entries.push(entry);
  }

  dropFirst(): void {
    this.#entries[this.#head++] = undefined;
    if (this.#head < 1024 || 2 * this.#head < this.#entries.length) return;
    this.#entries = this.#entries.slice(this.#head);
    this.#head = 0;
  }

  *[Symbol.iterator](): Generator<T> {
    for (let i = this.#head; i < this.#entries.length; i++) yield this.#entries[i]!;
  }
}
