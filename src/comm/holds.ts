import { shrunkError } from "../calls/channel.ts";
import { type Located, onHost } from "../core/buffers.ts";
import { copyElements, copyOf, type ElementType, type TypedArray } from "../core/element_types.ts";
import { backingOf } from "../memory/backing.ts";
import { type Data, retain } from "../memory/memory.ts";
import type { Owner } from "../runtime/pending.ts";
import { createRequest, type MpiRequest } from "../runtime/request.ts";
import { Scattered } from "../runtime/scattered.ts";
import type { Task } from "../runtime/task.ts";

const bufferOf = Object.getOwnPropertyDescriptor(
  Object.getPrototypeOf(Int8Array.prototype),
  "buffer",
)!
  .get!;

/** Whether a buffer needs no Holds: it is a typed array that nothing can resize or free, or a Packing holds it. */
export function isSteady(data: Data): boolean {
  if (!ArrayBuffer.isView(data)) return data instanceof Scattered;
  const buffer = bufferOf.call(data);
  return !(buffer.resizable ?? buffer.growable) && backingOf(data) === undefined;
}

/** What a request keeps from changing under it until it ends. */
export class Holds {
  readonly #releases: (() => void)[] = [];
  #resizable: TypedArray | undefined;

  /** Keeps a Memory's block from reuse, also when it is given by its `array`. */
  keep(data: Data | undefined): void {
    if (data && !(data instanceof Scattered)) this.#releases.push(retain(data));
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
    const shrunk = shrunkError(target, count);
    if (shrunk) throw shrunk;
    copyElements(target, (written as TypedArray).subarray(0, count));
  }

  /** Starts the operation, and returns a request that lets go of everything when it ends. */
  request<V, T>(
    owner: Owner,
    start: () => Task<V>,
    finish: (value: V) => T,
    isReceive = false,
  ): MpiRequest<T> {
    try {
      return createRequest(start(), { finish, release: () => this.#release() }, owner, isReceive);
    } catch (error) {
      this.#release();
      throw error;
    }
  }

  #release(): void {
    for (const release of this.#releases.splice(0)) release();
  }
}

function isResizable(located: Located): located is TypedArray {
  return onHost(located) && (located.buffer as ArrayBuffer).resizable === true;
}
