import {
  assert,
  assertEquals,
  assertInstanceOf,
  assertStrictEquals,
  assertStringIncludes,
  assertThrows,
} from "@std/assert";
import { Buffer } from "node:buffer";
import { deepStrictEqual } from "node:assert";
import { deserialize } from "../../src/core/deserialize.ts";
import { NUMERIC_TYPES } from "../../src/core/element_types.ts";
import { MpiError } from "../../src/core/errors.ts";
import { serialize } from "../../src/core/serialize.ts";
import { Random } from "../support/random.ts";

/** A trip through shared memory at an odd offset, which is wiped before the result is used. */
function carry(value) {
  const bytes = serialize(value);
  const shared = new Uint8Array(new SharedArrayBuffer(bytes.length + 3), 3);
  shared.set(bytes);
  const result = deserialize(shared);
  shared.fill(0xff);
  return result;
}

function randomValue(seed) {
  const random = new Random(seed);
  const below = (n) => random.int(0, n - 1);
  const pick = (choices) => random.pick(choices);
  const times = (n, make) => Array.from({ length: below(n) }, make);
  const text = () => {
    const limit = pick([0x80, 0x100, 0xd000, 0x10000]);
    return String.fromCharCode(...times(pick([4, 60, 200]), () => below(limit)));
  };
  const key = () => pick([text(), "a", "b", "__proto__", "constructor", `${below(5)}`]);
  const made = [];
  const fill = (object, depth, add) => {
    made.push(object);
    if (depth < 5) times(7, () => add(object, () => value(depth + 1)));
    return object;
  };
  const property = { enumerable: true, writable: true, configurable: true };
  const value = (depth) =>
    pick([
      () => pick([undefined, null, true, false, -0, NaN, Infinity, 2 ** 28, 2 ** 31, 2 ** 53]),
      () => below(2 ** below(34)) * pick([1, -1, 0.1]),
      () => BigInt(below(2000) - 1000) ** BigInt(below(30)),
      text,
      () => pick(made),
      () => new Date(below(2 ** 32) * 1000),
      () => {
        const { array, bytes } = pick(NUMERIC_TYPES);
        const length = below(40);
        return new array(Uint8Array.from({ length: length * bytes }, () => below(256)).buffer);
      },
      () =>
        fill(
          {},
          depth,
          (o, next) => Object.defineProperty(o, key(), { ...property, value: next() }),
        ),
      () => fill([], depth, (array, next) => array.push(next())),
      () => fill([], depth, (array, next) => array[pick([below(9), "extra"])] = next()),
      () => fill(new Map(), depth, (map, next) => map.set(next(), next())),
      () => fill(new Set(), depth, (set, next) => set.add(next())),
    ])();
  return times(12, () => value(0));
}

/** Lists a value's parts in order, with the numbers of objects met before. */
function spell(value, seen = new Map(), parts = []) {
  if (typeof value !== "object" || value === null) parts.push(value);
  else if (seen.has(value)) parts.push(`object ${seen.get(value)}`);
  else {
    seen.set(value, seen.size);
    parts.push(Object.prototype.toString.call(value));
    if (ArrayBuffer.isView(value)) parts.push(new Uint8Array(value.buffer).join());
    else if (value instanceof Date) parts.push(value.getTime());
    else {
      const isCollection = value instanceof Map || value instanceof Set;
      for (const entry of isCollection ? value.entries() : Object.entries(value)) {
        for (const part of entry) spell(part, seen, parts);
      }
      parts.push(Array.isArray(value) ? value.length : "end");
    }
  }
  return parts;
}

Deno.test("serialize() agrees with structuredClone on random graphs, in order and identity", () => {
  for (let seed = 1; seed <= 400; seed++) {
    const value = randomValue(seed);
    deepStrictEqual(spell(carry(value)), spell(structuredClone(value)), `seed ${seed}`);
  }
});

/** Long lists in which stretches of one kind of value, or of one shape of record, follow each other. */
function randomTable(seed) {
  const random = new Random(seed), made = [];
  const KEYS = [
    "id",
    "ad",
    "7",
    "0",
    "",
    "__proto__",
    'a":0,"b',
    "\\",
    "}",
    "${x}",
    "\ud800",
    "日",
  ];
  const kindOf = (depth) => {
    const keys = random.shuffled(KEYS).slice(0, depth < 2 ? random.logInt(9) : 0);
    const fields = keys.map((key) => [key, kindOf(depth + 1)]);
    const unit = random.pick(["a", "é", "日", "\ufeff", "😀", "\ud83d", "\ude00"]);
    const record = () => {
      const row = Object.fromEntries(fields.map(([key, make]) => [key, make()]));
      if (random.chance(0.02)) made.push(row);
      return row;
    };
    const usual = random.pick([
      () => random.int(-(2 ** 31), 2 ** 31 - 1),
      () => random.pick([0, 1, -0]),
      () => random.pick([0.5, NaN, 2 ** 31, 3]),
      () => unit.repeat(random.logInt(20)),
      () => [random.chance()],
      record,
      record,
      record,
    ]);
    const odd = () => random.pick([null, undefined, unit.repeat(255), "x".repeat(256), ...made]);
    const oddShare = random.pick([0, 0, 0.01, 0.3]);
    return () => random.chance(oddShare) ? odd() : usual();
  };
  const list = () => [0, 1, 2].flatMap(() => Array.from({ length: random.logInt(600) }, kindOf(0)));
  const value = [list(), new Set(list()), new Map(list().map((item, i) => [`${i}`, item]))];
  for (const row of made.slice(0, 3)) row.cycle = random.pick([value, ...made]);
  return value;
}

Deno.test("serialize() agrees with structuredClone on long lists of records, numbers and text", () => {
  for (let seed = 1; seed <= 80; seed++) {
    const value = randomTable(seed);
    deepStrictEqual(spell(carry(value)), spell(structuredClone(value)), `seed ${seed}`);
  }
});

Deno.test("serialize() writes a shape's keys once, and treats each record as it would alone", () => {
  const rows = () => Array.from({ length: 1000 }, (_, i) => ({ aVeryLongName: i, b: 1 }));
  assert(serialize(rows()).length < 10_000);
  assert(serialize(rows().map((row) => [row])).length < 12_000);

  let calls = 0;
  const odd = [
    {
      get aVeryLongName() {
        return ++calls;
      },
      b: 1,
    },
    {
      get aVeryLongName() {
        return delete this.b;
      },
      b: 1,
    },
    Object.assign(Object.create(null), { aVeryLongName: 1, b: 1 }),
    Object.defineProperty({ aVeryLongName: 1 }, "b", { value: 1 }),
  ];
  deepStrictEqual(carry(rows().toSpliced(500, 0, ...odd)).slice(500, 504), [
    { aVeryLongName: 1, b: 1 },
    { aVeryLongName: true, b: undefined },
    odd[2],
    { aVeryLongName: 1 },
  ]);
  assertEquals(calls, 1);
  const reordered = rows().map(() => new Proxy({ 1: "one", b: 2 }, { ownKeys: () => ["b", "1"] }));
  assertEquals(carry(reordered).at(-1), { 1: "one", b: 2 });

  for (
    const [row, expected] of [
      [{ aVeryLongName: 1, b: 1, [Symbol("id")]: 1 }, "value[700] has the key Symbol(id)"],
      [{ aVeryLongName: 1, b: Math.max }, "value[700].b is the function max"],
      [
        new class Row {
          aVeryLongName = 1;
          b = 1;
        }(),
        "value[700] is an instance of Row",
      ],
    ]
  ) assertThrows(() => serialize(rows().with(700, row)), TypeError, expected);
});

Deno.test("serialize() carries many lists of records that are too deep for the stack", () => {
  const chain = () => Array.from({ length: 3000 }).reduce((next, _, i) => ({ i, next }), null);
  for (const first of carry(Array.from({ length: 60 }, chain))) {
    let expected = 3000;
    for (let node = first; node; node = node.next) assert(node.i === --expected);
    assertEquals(expected, 0);
  }
});

Deno.test("serialize() keeps strings on both sides of each encoding's limits", () => {
  for (const unit of ["a", "é", "\0", "日", "😀", "\ud800", "\ufeff"]) {
    for (const count of [0, 1, 24, 47, 48, 49, 4096, 4097, 70_000]) {
      const text = unit.repeat(count);
      assert(carry(text) === text, `${count} of ${JSON.stringify(unit)}`);
    }
  }
  assertEquals(
    carry(["a1bc", "a2bc", "a1bc"]),
    ["a1bc", "a2bc", "a1bc"],
    "strings with equal hashes",
  );
});

Deno.test("serialize() keeps what JSON and structuredClone lose", () => {
  const pattern = Object.assign(/a(b)/giu, { lastIndex: 2 });
  for (
    const value of [
      pattern,
      "ab".match(/a(?<second>b)/),
      Object.groupBy([1, 2, 3], (n) => n % 2),
      Object.assign(new Map([[1, 2]]), { unit: "m" }),
      Object.assign(new Array(2), { 0: 1, extra: undefined }),
      [new Number(-0), new String("ab"), new Boolean(false), Object(-5n)],
      Buffer.from("bytes"),
    ]
  ) deepStrictEqual(carry(value), value);
  assertEquals(carry(pattern).lastIndex, 2);
  assert(Number.isNaN(carry(new Date(NaN)).getTime()));
  assertEquals(carry(new Array(2 ** 32 - 1)).length, 2 ** 32 - 1);
  assertEquals(carry(new ArrayBuffer(4, { maxByteLength: 16 })).maxByteLength, 16);
});

Deno.test("serialize() sends only a view's own bytes", () => {
  const whole = new Uint8Array(new SharedArrayBuffer(1 << 16)).map((_, i) => i);
  for (const view of [whole.subarray(8, 24), new DataView(whole.buffer, 8, 16)]) {
    assert(serialize(view).length < 32);
    const { buffer, constructor } = carry(view);
    assertStrictEquals(constructor, view.constructor);
    assertEquals(new Uint8Array(buffer), whole.slice(8, 24));
  }
  const large = new Float64Array(1 << 20).map((_, i) => i);
  deepStrictEqual(carry({ large, after: 1 }), { large, after: 1 });
  assertEquals(carry(new Int32Array(new SharedArrayBuffer(8))).buffer.constructor, ArrayBuffer);
});

Deno.test("serialize() keeps an error's class, stack, cause and properties", () => {
  const cause = new Deno.errors.NotFound("no file");
  for (
    const error of [
      Object.assign(new RangeError("too far", { cause }), { code: "E_FAR" }),
      new AggregateError([cause, 3], "several"),
      new SuppressedError(cause, new TypeError("first"), "both"),
      new MpiError("TIMEOUT", "late", { rank: 3 }),
      new DOMException("stop", "AbortError"),
      new Error(),
    ]
  ) {
    const copy = carry(error);
    assertStrictEquals(copy.constructor, error.constructor);
    assertEquals(Object.keys(copy).sort(), Object.keys(error).sort());
    for (const key of ["name", "message", "code", ...Object.getOwnPropertyNames(error)]) {
      deepStrictEqual(copy[key], error[key], `${key} of ${error}`);
    }
  }

  class ParseError extends SyntaxError {
    line = 7;
  }
  ParseError.prototype.name = "ParseError";
  const custom = new ParseError("bad");
  custom.cause = custom;
  const copy = carry(custom);
  assertInstanceOf(copy, SyntaxError);
  assertEquals([copy.name, copy.message, copy.line], ["ParseError", "bad", 7]);
  assertStrictEquals(copy.cause, copy);
});

Deno.test("serialize() carries a list too deep for the stack", () => {
  let list = null;
  for (let i = 0; i < 50_000; i++) list = { i, next: [list] };
  let expected = 50_000;
  for (let node = carry(list); node; node = node.next[0]) assert(node.i === --expected);
  assertEquals(expected, 0);
});

Deno.test("serialize() names what it cannot carry, and where", () => {
  class Point {}
  class Row extends Float32Array {}
  class Stack extends Array {}
  const detached = new Uint8Array(8);
  detached.buffer.transfer();
  for (
    const [value, expected] of [
      [Math.max, "value is the function max"],
      [{ rows: [1, { "a b": Symbol("s") }] }, 'value.rows[1]["a b"] is Symbol(s)'],
      [{ a: { [Symbol("id")]: 1 } }, "value.a has the key Symbol(id)"],
      [[new SharedArrayBuffer(8)], "value[0] is an instance of SharedArrayBuffer"],
      [new Map([["k", new Blob([])]]), "value.values()[0] is an instance of Blob"],
      [new Map([[new URL("file:///"), 1]]), "value.keys()[0] is an instance of URL"],
      [new Set([1, new Point()]), "value.values()[1] is an instance of Point"],
      [new Error("", { cause: Promise.resolve() }), "value.cause is an instance of Promise"],
      [new Row(1), "instance of Row"],
      [new Stack(), "instance of Stack"],
      [new WeakMap(), "instance of WeakMap"],
      [Object.create({ inherited: 1 }), "an object with its own prototype"],
      [{ detached }, "value.detached is a Uint8Array that is detached"],
      [detached.buffer, "value is an ArrayBuffer that is detached"],
    ]
  ) {
    assertStringIncludes(assertThrows(() => serialize(value), TypeError).message, expected);
    assertEquals(carry({ still: "works" }), { still: "works" });
  }
});

Deno.test("serialize() may be called from a getter of the value", () => {
  const value = {
    first: "kept",
    get second() {
      return carry(["inner value"]);
    },
  };
  assertEquals(carry(value), { first: "kept", second: ["inner value"] });
});

Deno.test("deserialize() reports foreign, cut and overlong bytes as MISMATCH", () => {
  const good = serialize(randomValue(5).concat(randomTable(3), "end", 1.5)).slice();
  const cuts = Array.from({ length: 40 }, (_, i) => good.subarray(0, good.length * i / 40));
  const pickle = Uint8Array.of(0x80, 0x05, 0x4b, 0x01, 0x2e);
  for (const bytes of [pickle, Uint8Array.of(...good, 0), ...cuts]) {
    assertEquals(assertThrows(() => deserialize(bytes), MpiError).code, "MISMATCH");
  }
});
