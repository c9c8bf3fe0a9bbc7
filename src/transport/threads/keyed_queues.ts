interface Queue<T> {
  first: T | undefined;
  last: T | undefined;
}

/** First-in, first-out lists under integer keys. Each operation takes constant time. */
export class KeyedQueues<T extends { nextWithKey: T | undefined }> {
  #queues = new Map<number, Queue<T>>();
  #empty = 0;

  push(key: number, item: T): void {
    const queue = this.#queues.get(key);
    if (!queue) return void this.#queues.set(key, { first: item, last: item });
    if (queue.last) queue.last.nextWithKey = item;
    else {
      queue.first = item;
      this.#empty--;
    }
    queue.last = item;
  }

  first(key: number): T | undefined {
    return this.#queues.get(key)?.first;
  }

  /** Removes the first item of a list that has one. */
  shift(key: number): void {
    const queue = this.#queues.get(key)!;
    if ((queue.first = queue.first!.nextWithKey)) return;
    queue.last = undefined;
    // Empty lists are dropped in batches: a Map slows down in proportion to its size when one key
    // is deleted and set again and again.
    if (++this.#empty < 64 + this.#queues.size / 2) return;
    this.#queues = new Map([...this.#queues].filter(([, { first }]) => first));
    this.#empty = 0;
  }
}
