import { type Located, onHost } from "../core/buffers.ts";
import { copyElements, copyOf, type ElementType, type TypedArray } from "../core/element_types.ts";
import { type Data, retain } from "../memory/memory.ts";

/** What a request keeps from changing under it until it ends. */
export class Holds {
  readonly #releases: (() => void)[] = [];
  #resizable: TypedArray | undefined;

  /** Keeps a Memory's block from reuse, also when it is given by its `array`. */
  keep(data: Data | undefined): void {
    if (data) this.#releases.push(retain(data));
  }

  /** The buffer for the operation to read. A resizable one could shrink, so it is copied. */
  input(data: Data, located: Located, type: ElementType): Located {
    this.keep(data);
    if (isResizable(located)) return copyOf(located, type);
    // A shared buffer can only grow, so it is enough that the view does not grow with it.
    const grows = onHost(located) && (located.buffer as SharedArrayBuffer).growable;
    return grows ? located.subarray(0, located.length) : located;
  }

  /** The buffer for the operation to write. If that is a stand-in, `deliver` copies it back. */
  output(data: Data, located: Located, type: ElementType): Located {
    if (isResizable(located)) this.#resizable = located;
    return this.input(data, located, type);
  }

  /** Hands over the first `count` elements of what the operation wrote. */
  deliver(written: unknown, count: number): void {
    const target = this.#resizable;
    if (!target || count === 0) return;
    if (target.length < count) {
      throw new RangeError(
        `Cannot deliver ${count} elements: the target shrank to ${target.length} while its request was pending; resize it afterwards`,
      );
    }
    copyElements(target, (written as TypedArray).subarray(0, count));
  }

  release(): void {
    for (const release of this.#releases.splice(0)) release();
  }
}

function isResizable(located: Located): located is TypedArray {
  return onHost(located) && (located.buffer as ArrayBuffer).resizable === true;
}
