// exchange, sort, groupBy and reduceBy against a serial model. Every rank makes every rank's input.
import type { ArrayType, TypedArray } from "../../mod.ts";
import type { Random } from "../support/random.ts";
import { blank, type Context } from "./context.ts";
import { expect, expectElements, expectEqual, expectError, labelled } from "./expect.ts";
import { concat, FLOAT_TYPES, range, sample, sum, TYPES } from "./oracle.ts";

type Table = Record<string, TypedArray | number>;

const mapValues = (record: Table, change: (value: Table[string], name: string) => unknown): Table =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));

/** Each rank's number of rows: often none, and sometimes all on one rank. */
function rowCounts({ shared, ranks }: Context, most: number): number[] {
  const only = shared.chance(0.2) ? shared.pick(ranks) : undefined;
  return ranks.map((rank) =>
    (only ?? rank) !== rank || shared.chance(0.2) ? 0 : shared.pick([1, 2, shared.int(3, most)])
  );
}

/** Columns of all the ranks' rows, with the width of each. */
function makeTable(random: Random, rows: number) {
  const widths = { b: 1, a: random.pick([1, 2, 3]), c: random.pick([1, 5, rows < 99 ? 70 : 1]) };
  const table = mapValues(
    widths,
    (width) => sample(random.pick(TYPES), rows * width, [random.uint32()]),
  );
  return { widths, table };
}

function pickRows(table: Table, widths: Table, rows: number[]): Table {
  return mapValues(table, (column, name) => {
    const width = widths[name], picked = new column.constructor(rows.length * width);
    return picked.map((_, i) => column[rows[Math.floor(i / width)] * width + i % width]);
  });
}

const rowsOf = (counts: number[], rank: number) =>
  range(counts[rank]).map((row) => row + sum(counts.slice(0, rank)));

function expectTable(found: Table, expected: Table): void {
  expectEqual(Object.keys(found).sort(), Object.keys(expected).sort());
  for (const name in expected) expectElements(found[name], expected[name], `column ${name}`);
}

/** Odd ranks name their columns in another order. */
const shuffled = (table: Table, rank: number) =>
  rank % 2 ? Object.fromEntries(Object.entries(table).reverse()) : table;

function makeKeys(random: Random, type: ArrayType, rows: number) {
  const style = random.pick(["bits", "bits", "few", "equal", "falling", "clusters"]);
  const keys = new type(
    Uint8Array.from(range(rows * type.BYTES_PER_ELEMENT), () => random.uint32()).buffer,
  );
  const own = (value: number) => type.name.startsWith("Big") ? BigInt(value) : value;
  const odd = FLOAT_TYPES.includes(type) ? [NaN, -NaN, 0, -0, Infinity, -Infinity] : [0, -1];
  if (style === "equal") return keys.fill(keys[0] ?? own(0));
  return keys.map((key, i) => {
    if (style === "few" || random.chance(0.02)) return own(random.pick(odd));
    if (style === "clusters") return keys[i % 3] + own(random.logInt(100));
    return style === "falling" ? own(rows - i) : key;
  });
}

/** The order of `TypedArray.prototype.sort`. */
function compareKeys(a: number | bigint, b: number | bigint): number {
  if (a !== a || b !== b) return Number(a !== a) - Number(b !== b);
  return a < b ? -1 : a > b ? 1 : Number(Object.is(b, -0)) - Number(Object.is(a, -0));
}

/** This rank's part of `all`, given the length of every rank's, none of which may be too long. */
function evenPart<T>({ comm, rank, size }: Context, all: T[], length: number): T[] {
  const lengths = comm.objects.allgather(length), first = sum(lengths.slice(0, rank));
  expectEqual(sum(lengths), all.length);
  expect(length <= 2 * all.length / size + size, `the shares are ${lengths}`);
  return all.slice(first, first + length);
}

function makeItems(ctx: Context) {
  const { shared } = ctx, counts = rowCounts(ctx, ctx.byDepth(200, 600, 5000));
  const kinds = shared.pick([1, 3, 500]),
    odd = [0, -0, NaN, 1, "1", 1n, 0.5, 2 ** 40, -(2n ** 70n)];
  const items = range(sum(counts)).map((place) => {
    const number = shared.logInt(kinds), key = [number, `é${number}`][number % 2];
    return { key: shared.chance(0.1) ? shared.pick(odd) : key, number, place };
  });
  return { items, own: rowsOf(counts, ctx.rank).map((row) => items[row]) };
}

/** The ranks' Maps must share out the model's entries. */
function expectShared(
  { comm }: Context,
  found: Map<unknown, unknown>,
  model: Map<unknown, unknown>,
) {
  const entries = comm.objects.allgather([...found]).flat();
  expectEqual([entries.length, new Map(entries)], [model.size, model]);
}

export const recordCases = {
  async "exchange() gives each rank its rows, across the thresholds"(ctx: Context) {
    if (!ctx.takesArrays) return;
    const { comm, rank, size, shared } = ctx;
    for (const turn of range(ctx.byDepth(6, 18, 120))) {
      const counts = rowCounts(ctx, ctx.byDepth(300, 1500, 50_000));
      const { table, widths } = makeTable(shared, sum(counts));
      const leaving = shared.pick([0, 0.02, 0.02, 1]), only = shared.pick([undefined, size - 1]);
      const sources = counts.flatMap((count, source) => Array(count).fill(source));
      const owners = sources.map((own) =>
        shared.chance(leaving) ? only ?? shared.int(0, size - 1) : own
      );
      const coming = range(owners.length).filter((row) => owners[row] === rank);
      const expected = pickRows(table, widths, coming), own = rowsOf(counts, rank);
      const output = ["new", "in place", "into", "in place", "shifted", "in place"][turn % 6];
      let columns = pickRows(table, widths, own), into;
      if (output !== "new") {
        const room = Math.max(own.length, coming.length) + 2, offset = Number(output === "shifted");
        into = mapValues(table, (column, name) => blank(column.constructor, room * widths[name]));
        if (output !== "into") {
          columns = mapValues(columns, (column, name) => {
            into[name].set(column, offset);
            return into[name].subarray(offset, offset + column.length);
          });
        }
      }
      const before = into && mapValues(into, (column) => column.slice());
      await labelled({ counts, leaving, output }, () => {
        const list = ctx.own.pick([Array, Uint8Array, Float64Array]).from(
          own,
          (row) => owners[row],
        );
        const { data, counts: got } = comm.exchange(shuffled(columns, rank), list, { into });
        expectTable(data, expected);
        expectEqual(got, ctx.ranks.map((r) => coming.filter((row) => sources[row] === r).length));
        for (const name in into) before[name].set(expected[name]);
        if (into) expectTable(into, before);
      });
    }
  },

  async "sort() is a stable and even sort of all rows, across the thresholds"(ctx: Context) {
    if (!ctx.takesArrays) return;
    const { comm, rank, shared } = ctx;
    const types = shared.shuffled(TYPES).slice(0, ctx.byDepth(4, 12, 12));
    for (const type of range(ctx.byDepth(1, 1, 6)).flatMap(() => types)) {
      const counts = rowCounts(ctx, ctx.byDepth(400, 2500, 60_000)), rows = range(sum(counts));
      const { table, widths } = makeTable(shared, rows.length),
        key = makeKeys(shared, type, rows.length);
      Object.assign(table, { key, place: Int32Array.from(rows) });
      Object.assign(widths, { key: 1, place: 1 });
      rows.sort((a, b) => compareKeys(key[a], key[b]));
      await labelled({ type, counts }, () => {
        const own = pickRows(table, widths, rowsOf(counts, rank));
        const sorted = comm.sort(shuffled(own, rank), "key");
        expectTable(sorted, pickRows(table, widths, evenPart(ctx, rows, sorted.key.length)));
        expectTable(own, pickRows(table, widths, rowsOf(counts, rank)));
        expectElements(concat(comm.objects.allgather(sorted.key)), key.toSorted());
      });
    }
  },

  "exchange() and sort() refuse bad columns, with the numbers"(ctx: Context) {
    const { comm, rank, size } = ctx, x = Float64Array.of(1, 2), id = Int32Array.of(3, 4, 5);
    if (comm.explain().buffers === "device") {
      expectError(() => comm.exchange({ x }, [0, 0]), "MEMORY_KIND");
    }
    if (!ctx.takesArrays) return;
    expectError(() => comm.exchange({ x, id }, [0, 0]), RangeError, "columns.id", 3, 2);
    expectError(() => comm.sort({ x, id }, "x"), RangeError, "columns.id", 3, 2);
    expectError(() => comm.exchange({ x }, []), RangeError, "columns.x", 2, 0);
    for (const owner of [size, -1, 0.5, NaN]) {
      expectError(() => comm.exchange({ x }, [rank, owner]), RangeError, `owners[1] is ${owner}`);
    }
    expectError(() => comm.exchange({ x }, [0n, 0n]), TypeError, "owners[0]", "0n");
    expectError(() => comm.exchange({ x }, 0), TypeError, "owners");
    expectError(() => comm.exchange({ x: [1, 2] }, [0, 0]), TypeError, "columns.x");
    expectError(() => comm.exchange(x, [0, 0]), TypeError, "Float64Array");
    expectError(() => comm.exchange({ x }, [0, 0], { into: { x: id } }), TypeError, "Int32Array");
    expectError(() => comm.exchange({ x }, [0, 0], { out: { x } }), TypeError, "into");
    expectError(
      () => comm.exchange({ x, y: x }, [0, 0], { into: { x, y: x } }),
      RangeError,
      "overlap",
    );
    expectError(() => comm.sort({ x }, "y"), TypeError, '"y"', "{ x }");

    const into = { x: Float64Array.of(9) };
    expectError(() => comm.exchange({ x }, [ctx.next, ctx.next], { into }), RangeError, 1, 2);
    expectElements(into.x, Float64Array.of(9));
    if (size === 1) return;
    const others = [[{ y: x }, "y: "], [{ x: id.subarray(1) }, "Int32Array"], [{ x, y: x }, "y: "]];
    for (const [other, mention] of [...others, [{ x: new Float64Array(6) }, "width 3"]]) {
      const call = () => comm.exchange(rank === 1 ? other : { x }, [0, 0]);
      expectError(call, "MISMATCH", "exchange", "rank 0", "rank 1", mention);
    }
    expectError(() => comm.sort({ x, y: x }, rank ? "x" : "y"), "MISMATCH", "by x", "by y");
  },

  "groupBy() and reduceBy() keep rank order and share one owner, across the thresholds"(
    ctx: Context,
  ) {
    const { objects } = ctx.comm;
    for (const _ of range(ctx.byDepth(2, 6, 40))) {
      const { items, own } = makeItems(ctx), model = Map.groupBy(items, ({ key }) => key);
      const groups = objects.groupBy(own.values(), ({ key }) => key);
      expectShared(ctx, groups, model);
      const kept = new Set([...groups.values()].flat());
      expect(own.every((item) => kept.has(item) === groups.has(item.key)), "an item was copied");
      const texts = objects.reduceBy(
        own.map(({ key, place }) => [key, `${place};`]),
        (a, b) => a + b,
      );
      const joined = (group) => group.map(({ place }) => `${place};`).join("");
      expectEqual(texts, new Map([...groups].map(([key, group]) => [key, joined(group)])));
    }
    expectError(
      () => objects.groupBy([1, 2], (n) => n > 1 ? {} : n),
      TypeError,
      "item 1",
      "Object",
    );
    expectError(() => objects.reduceBy([[null, 1]], Math.max), TypeError, "item 0", "null");
    expectError(() => objects.reduceBy(["ab"], Math.max), TypeError, '"ab"', "pairs");
    expectError(() => objects.groupBy(7, String), TypeError, "iterable");
    expectError(() => objects.sort([]), TypeError, "compare");
  },

  "objects.sort() is a stable and even sort of all items, across the thresholds"(ctx: Context) {
    const byNumber = (a, b) => a.number - b.number;
    for (const _ of range(ctx.byDepth(3, 8, 60))) {
      const { items, own } = makeItems(ctx), given = new Set(own), before = [...own];
      const sorted = ctx.comm.objects.sort(own, byNumber);
      expectEqual(sorted, evenPart(ctx, items.toSorted(byNumber), sorted.length));
      const places = new Set(own.map(({ place }) => place));
      expect(
        sorted.every((item) => given.has(item) === places.has(item.place)),
        "an item was copied",
      );
      expectEqual(own, before);
    }
  },
};
