// Seeded random Regions, each with a plain list of the indices that it names.
import { type ArrayType, type Part, Region, type TypedArray } from "../../mod.ts";
import type { Random } from "../support/random.ts";
import { blank, type Context, type TestBuffer } from "./context.ts";
import { range } from "./oracle.ts";

/** Three factors of `length`, in any order. */
function factors(random: Random, length: number): number[] {
  const factorOf = (n: number) => random.pick(range(65).filter((f) => f > 0 && n % f === 0));
  const first = factorOf(length), second = factorOf(length / first);
  return random.shuffled([first, second, length / first / second]);
}

function indicesOf(offset: number, count: number[], strides: number[]): number[] {
  return count.reduce((all, n, axis) => {
    const next = [];
    for (const at of all) for (let i = 0; i < n; i++) next.push(at + i * strides[axis]);
    return next;
  }, [offset]);
}

const stridesOf = (shape: number[]) =>
  shape.map((_, axis) => shape.slice(axis + 1).reduce((a, b) => a * b, 1));

/** A layout of `length` distinct elements, in a base of `room`. */
export function randomLayout(random: Random, length: number) {
  const count = factors(random, length), kind = random.pick(["subarray", "strided", "indexed"]);
  if (kind === "indexed") {
    const width = count[0] || 1,
      step = random.pick([1, 2]),
      rows = length / width,
      turn = random.int(0, rows);
    const places = range(rows).map((i) => (rows - 1 - (i + turn) % rows) * step);
    const indices = places.flatMap((place) => indicesOf(place * width, [width], [1]));
    return { room: length * step, indices, of: (base) => Region.indexed(base, places, { width }) };
  }
  const shape = count.map((n) => n + random.int(0, 2));
  const start = shape.map((extent, axis) => random.int(0, extent - count[axis]));
  const strides = stridesOf(shape), room = shape[0] * strides[0];
  let offset = start.reduce((sum, at, axis) => sum + at * strides[axis], 0);
  if (kind === "subarray") {
    return {
      room,
      indices: indicesOf(offset, count, strides),
      of: (base) => Region.subarray(base, { shape, start, count }),
    };
  }
  const axes = random.shuffled(range(3));
  for (const axis of axes.filter(() => length > 0 && random.chance(0.3))) {
    offset += (count[axis] - 1) * strides[axis];
    strides[axis] *= -1;
  }
  const layout = { offset, count: axes.map((a) => count[a]), strides: axes.map((a) => strides[a]) };
  return {
    room,
    indices: indicesOf(offset, layout.count, layout.strides),
    of: (base) => Region.strided(base, layout),
  };
}

/** A random Region that holds `values`, or now and then a dense buffer, unless it `mustBeRegion`. */
export class TestPart {
  readonly part: Part;
  readonly #buffer: TestBuffer;
  readonly #indices: number[];
  readonly #initial: TypedArray;

  constructor(ctx: Context, values: TypedArray, mustBeRegion = false) {
    const { length } = values;
    const { room, indices, of } = mustBeRegion || ctx.own.chance(0.75)
      ? randomLayout(ctx.own, length)
      : { room: length, indices: range(length), of: (base) => base };
    this.#indices = indices;
    this.#initial = this.#spread(blank(values.constructor, room), values);
    this.#buffer = ctx.buffer(this.#initial);
    this.part = of(this.#buffer.data);
  }

  static target(ctx: Context, type: ArrayType, length: number, mustBeRegion = false): TestPart {
    return new TestPart(ctx, blank(type, length), mustBeRegion);
  }

  #spread(base: TypedArray, values: TypedArray): TypedArray {
    for (let i = 0; i < values.length; i++) base[this.#indices[i]] = values[i];
    return base;
  }

  /** Checks that it begins with `values`, and that nothing else in its base has changed. */
  expect(values: TypedArray | [] = []): void {
    this.#buffer.expect(this.#spread(this.#initial.slice(), values), "the base");
  }
}
