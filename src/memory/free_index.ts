/** What the index needs of a block. It links blocks through their own fields, allocating nothing. */
export interface Indexed<B> {
  readonly bytes: number;
  /** Unique, and breaks ties between blocks of one size. */
  readonly place: number;
  /** Random, which is what balances the tree. */
  readonly priority: number;
  left: B | undefined;
  right: B | undefined;
}

/**
 * Free blocks in order of size, then place, as a treap: each operation takes logarithmic time.
 * A block's size and place must not change while it is here.
 */
export class FreeIndex<B extends Indexed<B>> {
  #root: B | undefined;
  #size = 0;

  get size(): number {
    return this.#size;
  }

  /** The smallest block of at least `bytes`. */
  bestFit(bytes: number): B | undefined {
    let best: B | undefined;
    for (let node = this.#root; node; node = node.bytes >= bytes ? node.left : node.right) {
      if (node.bytes >= bytes) best = node;
    }
    return best;
  }

  add(block: B): void {
    this.#root = insert(this.#root, block);
    this.#size++;
  }

  delete(block: B): void {
    this.#root = remove(this.#root!, block);
    block.left = block.right = undefined;
    this.#size--;
  }
}

function precedes<B extends Indexed<B>>(a: B, b: B): boolean {
  return a.bytes < b.bytes || (a.bytes === b.bytes && a.place < b.place);
}

function insert<B extends Indexed<B>>(node: B | undefined, block: B): B {
  if (!node) return block;
  if (precedes(block, node)) {
    const child = node.left = insert(node.left, block);
    if (child.priority <= node.priority) return node;
    node.left = child.right;
    child.right = node;
    return child;
  }
  const child = node.right = insert(node.right, block);
  if (child.priority <= node.priority) return node;
  node.right = child.left;
  child.left = node;
  return child;
}

function remove<B extends Indexed<B>>(node: B, block: B): B | undefined {
  if (node === block) return join(node.left, node.right);
  if (precedes(block, node)) node.left = remove(node.left!, block);
  else node.right = remove(node.right!, block);
  return node;
}

function join<B extends Indexed<B>>(low: B | undefined, high: B | undefined): B | undefined {
  if (!low || !high) return low ?? high;
  if (low.priority > high.priority) {
    low.right = join(low.right, high);
    return low;
  }
  high.left = join(low, high.left);
  return high;
}
