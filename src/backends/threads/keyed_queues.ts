/** An item carries its own links, so it can be in one list at a time. */
export interface Linked<T> {
  nextWithKey: T | undefined;
  previousWithKey: T | undefined;
}

interface Queue<T> {
  first: T | undefined;
  last: T | undefined;
}

/** First-in, first-out lists under integer keys. Each operation takes constant time. */
export class KeyedQueues<T extends Linked<T>> {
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
    item.previousWithKey = queue.last;
    queue.last = item;
  }

  first(key: number): T | undefined {
    return this.#queues.get(key)?.first;
  }

  remove(key: number, item: T): void {
    const queue = this.#queues.get(key)!, { previousWithKey: previous, nextWithKey: next } = item;
    item.previousWithKey = item.nextWithKey = undefined;
    if (previous) previous.nextWithKey = next;
    else queue.first = next;
    if (next) next.previousWithKey = previous;
    else queue.last = previous;
    // Empty lists are dropped in batches: a Map slows down in proportion to its size when one key
    // is deleted and set again and again.
    if (queue.first || ++this.#empty < 64 + this.#queues.size / 2) return;
    this.#queues = new Map([...this.#queues].filter(([, { first }]) => first));
    this.#empty = 0;
  }
}
