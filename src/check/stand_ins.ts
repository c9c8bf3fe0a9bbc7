// A request fills a stand-in, and the program's buffer only as it ends. Until then nothing but the
// program writes to that buffer, so any change to it is the program's, even one that a message would
// have covered.

import type { TypedArray } from "../core/element_types.ts";
import { holdsOptions } from "../core/options.ts";
import type { Data } from "../memory/memory.ts";
import { Region } from "../memory/region.ts";
import { Selection } from "../memory/selection.ts";
import type { Claim } from "./claims.ts";
import { copyIn, copyOut, copyTo } from "./contents.ts";
import type { Operand, Path } from "./operands.ts";

/** Stand-ins of which only some blocks are used. A halo's is as long as the whole array. */
const twins = new WeakMap<Data, TypedArray>();

/** Short stand-ins that have served, by type and length. A new one costs more than a short message. */
const spares = new Map<number, TypedArray[]>();
const SPARE_BYTES = 16384, SPARE_KINDS = 32, SPARES_OF_A_KIND = 8;

const keyOf = ({ length, type }: Selection) => 16 * length + type.code;

function keepSpare(whole: Selection, array: TypedArray): void {
  if (whole.footprint.bytes > SPARE_BYTES) return;
  const alike = spares.get(keyOf(whole));
  if (alike) return void (alike.length < SPARES_OF_A_KIND && alike.push(array));
  if (spares.size === SPARE_KINDS) spares.clear();
  spares.set(keyOf(whole), [array]);
}

const within = (twin: TypedArray, { type, footprint }: Selection) =>
  new Selection(twin, type, footprint);

const isFilledWhole = ({ writes, whole }: Operand) => writes[0] === whole;

function standInFor(operand: Operand): TypedArray {
  const { whole, reads, writes } = operand, { base, type } = whole;
  if (isFilledWhole(operand)) {
    return copyTo(whole, spares.get(keyOf(whole))?.pop() ?? new type.array(whole.length));
  }
  if (!twins.has(base)) twins.set(base, new type.array(base.length));
  const twin = twins.get(base)!;
  for (const block of [...reads, ...writes]) copyIn(within(twin, block), copyOut(block));
  return twin;
}

export class StandIns {
  /** The call's arguments, with the stand-ins in their places. */
  readonly args: unknown[];
  readonly #arrays: TypedArray[];
  /** What each list or record in `args` is a copy of. */
  #originals: Map<unknown, unknown> | undefined;

  /** Undefined if the call fills nothing. */
  static forClaims(args: readonly unknown[], claims: readonly Claim[]): StandIns | undefined {
    const filled: Operand[] = [];
    for (let i = 0; i < claims.length; i++) {
      const { operand, isWritten } = claims[i]!;
      if (isWritten && filled.at(-1) !== operand) filled.push(operand);
    }
    return filled.length > 0 ? new StandIns(args, filled) : undefined;
  }

  private constructor(args: readonly unknown[], readonly filled: readonly Operand[]) {
    this.args = [...args];
    this.#arrays = filled.map(standInFor);
    filled.forEach(({ path }, i) => this.#put(path, this.#arrays[i]!));
  }

  #put(path: Path, array: TypedArray): void {
    let holder: object = this.args;
    for (let depth = 0; depth < path.length - 1; depth++) {
      const inner: object = Reflect.get(holder, path[depth]!);
      if ((this.#originals ??= new Map()).has(inner)) holder = inner;
      else {
        const copy = Array.isArray(inner)
          ? [...inner]
          : Object.setPrototypeOf({ ...inner }, Object.getPrototypeOf(inner));
        this.#originals.set(copy, inner);
        Reflect.set(holder, path[depth]!, copy);
        holder = copy;
      }
    }
    Reflect.set(holder, path.at(-1)!, array);
  }

  deliver(): void {
    this.filled.forEach((operand, i) => {
      const array = this.#arrays[i]!;
      if (isFilledWhole(operand)) {
        copyIn(operand.whole, array);
        keepSpare(operand.whole, array);
      } else for (const block of operand.writes) copyIn(block, copyOut(within(array, block)));
    });
  }

  /** The call's result as it would have been without stand-ins. */
  restore(result: unknown): unknown {
    if (this.#originals?.has(result)) return this.#originals.get(result);
    if (ArrayBuffer.isView(result)) return this.#partFor(result as TypedArray);
    if (holdsOptions(result) && "data" in result && ArrayBuffer.isView(result.data)) {
      result.data = this.#partFor(result.data as TypedArray);
    }
    return result;
  }

  /** `given` may be a stand-in, or the front of one. */
  #partFor(given: TypedArray): unknown {
    const i = this.#arrays.findIndex((array) => array.buffer === given.buffer);
    if (i < 0) return given;
    const { part } = this.filled[i]!;
    return given.length === part.length || part instanceof Region
      ? part
      : part.subarray(0, given.length);
  }
}
