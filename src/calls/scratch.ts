import { copyElements, type ElementType, type TypedArray } from "../core/element_types.ts";
import { allocScratch, type Memory } from "../memory/memory.ts";
import { type Call, overlapsBadly } from "./call.ts";

/** Smaller temporaries are plain arrays, so that a program's first small call reserves no chunk. */
const CACHED_BYTES = 32768;

/** The temporaries of one collective call. Large ones come from the caching allocator. */
export class Scratch implements Disposable {
  readonly #blocks: Memory[] = [];

  /** Its contents are unspecified. */
  array(type: ElementType, length: number): TypedArray {
    if (length * type.bytes <= CACHED_BYTES) return new type.array(length);
    const block = allocScratch(type, length);
    this.#blocks.push(block);
    return block.array;
  }

  /** Gives a call a copy of its input, if writing its output could spoil the original. */
  protectInput(call: Call, rank: number): void {
    if (!overlapsBadly(call, rank)) return;
    const copy = this.array(call.type, call.input!.length);
    copyElements(copy, call.input!);
    call.input = copy;
  }

  [Symbol.dispose](): void {
    for (const block of this.#blocks.splice(0)) block.free();
  }
}
