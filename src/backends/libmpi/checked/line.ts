// Messages or receives that wait for their match. The first in line is nearly always the one that
// is wanted, so indexes are made only once it has not been.

import { ANY } from "../../../calls/channel.ts";

export interface Addressed {
  readonly source: number;
  readonly tag: number;
}

/** Which of source and tag an index goes by. The index by neither is the line itself. */
const BY_SOURCE = 1, BY_TAG = 2, BY_BOTH = 3;

const keyOf = (by: number, source: number, tag: number) =>
  (by & BY_SOURCE ? source + 1 : 0) * 2 ** 33 + (by & BY_TAG ? tag : 0);

/** An item's place in one ring. */
class Node<T> {
  previous: Node<T> = this;
  next: Node<T> = this;
  /** The same item's place in another index. */
  twin: Node<T> | undefined = undefined;

  constructor(readonly item: T | undefined, readonly turn: number, readonly by: number) {}

  /** Goes last in the ring that begins after `head`. */
  join(head: Node<T>): this {
    (this.previous = head.previous).next = this;
    (this.next = head).previous = this;
    return this;
  }
}

export type Place<T> = Node<T>;

export class Line<T extends Addressed> {
  readonly #head = new Node<T>(undefined, 0, 0);
  #indexes: (Map<number, Node<T>> | undefined)[] | undefined = undefined;
  #turns = 0;

  add(item: T): Place<T> {
    const place = new Node(item, this.#turns++, 0).join(this.#head);
    this.#indexes?.forEach((index, by) => index && this.#enter(index, by, place));
    return place;
  }

  #enter(index: Map<number, Node<T>>, by: number, place: Node<T>): void {
    const key = keyOf(by, place.item!.source, place.item!.tag);
    let head = index.get(key);
    if (!head) index.set(key, head = new Node<T>(undefined, 0, by));
    const node = new Node(place.item, place.turn, by).join(head);
    // The twins form a ring too, so that any of them leads to all.
    node.twin = place.twin ?? place;
    place.twin = node;
  }

  remove(place: Place<T>): T {
    const item = place.item!;
    let node = place;
    do {
      const { previous, next, by } = node;
      (previous.next = next).previous = previous;
      if (by !== 0 && previous === next) {
        this.#indexes![by]!.delete(keyOf(by, item.source, item.tag));
      }
    } while ((node = node.twin ?? place) !== place);
    if (this.#head.next === this.#head) {
      this.#indexes = undefined;
      this.#turns = 0;
    }
    return item;
  }

  #lookUp(by: number, source: number, tag: number): Place<T> | undefined {
    let index = (this.#indexes ??= [])[by];
    if (!index) {
      index = this.#indexes[by] = new Map();
      for (let node = this.#head.next; node.item; node = node.next) this.#enter(index, by, node);
    }
    return index.get(keyOf(by, source, tag))?.next;
  }

  /** Among messages, the first that a receive matches. */
  firstMatchedBy(source: number, tag: number): Place<T> | undefined {
    const first = this.#head.next, { item } = first;
    if (item === undefined) return undefined;
    if ((source === ANY || source === item.source) && (tag === ANY || tag === item.tag)) {
      return first;
    }
    return this.#lookUp((source === ANY ? 0 : BY_SOURCE) | (tag === ANY ? 0 : BY_TAG), source, tag);
  }

  /** Among receives, the first that matches a message. */
  firstMatching(source: number, tag: number): Place<T> | undefined {
    const first = this.#head.next, { item } = first;
    if (item === undefined) return undefined;
    if ((item.source === ANY || item.source === source) && (item.tag === ANY || item.tag === tag)) {
      return first;
    }
    let earliest: Place<T> | undefined;
    for (let by = 0; by <= BY_BOTH; by++) {
      const found = this.#lookUp(BY_BOTH, by & BY_SOURCE ? source : ANY, by & BY_TAG ? tag : ANY);
      if (found && !(earliest && earliest.turn < found.turn)) earliest = found;
    }
    return earliest;
  }
}
