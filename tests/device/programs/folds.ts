// The reduction kernels against a serial fold, for every type, operation, mode and alignment.
import { assertEquals } from "@std/assert";
import { NUMERIC_TYPES } from "../../../src/core/element_types.ts";
import { builtinReduction } from "../../../src/core/reductions.ts";
import { currentDevice } from "../../../src/device/device.ts";
import { MAX_OPERANDS, reducerOn } from "../../../src/device/kernels/reduce.ts";
import { addressOfMemory, Memory } from "../../../src/memory/memory.ts";
import { Random } from "../../support/random.ts";

const random = new Random(6);
const device = currentDevice("test");
const truth = (value) => Number(value != 0);

// Integers are computed as bigints, and the typed array does the wrapping, clamping or rounding.
const OPERATIONS = {
  sum: (a, b) => a + b,
  prod: (a, b) => a * b,
  min: (a, b) => typeof a === "number" ? Math.min(a, b) : a < b ? a : b,
  max: (a, b) => typeof a === "number" ? Math.max(a, b) : a > b ? a : b,
  land: (a, b) => truth(a) & truth(b),
  lor: (a, b) => truth(a) | truth(b),
  lxor: (a, b) => truth(a) ^ truth(b),
  band: (a, b) => a & b,
  bor: (a, b) => a | b,
  bxor: (a, b) => a ^ b,
};

function arrayOf(type, values) {
  if (type.name.startsWith("Big")) return type.array.from(values, BigInt);
  const narrow = (value) => type.family === "clamped" ? value : BigInt.asIntN(32, BigInt(value));
  return type.array.from(
    values,
    (value) => Number(type.family === "float" ? value : narrow(value)),
  );
}

function identity(type, op) {
  const bits = BigInt(8 * type.bytes - Number(type.family === "signed"));
  const [lowest, highest] = type.family === "float"
    ? [-Infinity, Infinity]
    : [type.family === "signed" ? -(2n ** bits) : 0n, 2n ** bits - 1n];
  return { prod: 1, land: 1, min: highest, max: lowest, band: lowest ? -1 : highest }[op] ?? 0;
}

function prefixes(type, op, inputs) {
  const wide = (value) => type.family === "float" ? value : BigInt(value);
  const results = [op.startsWith("l") ? arrayOf(type, Array.from(inputs[0], truth)) : inputs[0]];
  for (const input of inputs.slice(1)) {
    const step = (value, i) => OPERATIONS[op](wide(value), wide(input[i]));
    results.push(arrayOf(type, Array.from(results.at(-1), step)));
  }
  return results;
}

function randomArray(type, length) {
  const bytes = Uint8Array.from({ length: length * type.bytes }, () => random.uint32());
  const special = type.family === "float"
    ? [0, -0, -0, 1, NaN, Infinity, -Infinity, 65504, 2 ** -24, 2 ** -149, 2 ** -1074]
    : [0, 0, 1, 2, -1];
  return new type.array(bytes.buffer).map((bits) => {
    if (random.chance(0.3)) return arrayOf(type, [random.pick(special)])[0];
    return type.family === "float" && random.chance() ? random.float() * 8 - 4 : bits;
  });
}

// As text, -0 differs from 0 and every NaN is alike.
const shown = (array) => Array.from(array, (value) => Object.is(value, -0) ? "-0" : `${value}`);

function checkFold(type, op, mode, ranks, count) {
  const MARGIN = 20;
  const common = random.chance(0.7) ? random.int(0, MARGIN) : undefined;
  const make = () => {
    const start = common ?? random.int(0, MARGIN);
    const before = randomArray(type, count + 2 * MARGIN);
    const whole = Memory.alloc(type.array, before.length, { kind: "cuda:device" }).copyFrom(before);
    return { whole, start, before, address: addressOfMemory(whole) + start * type.bytes };
  };
  const sources = Array.from({ length: ranks }, make);
  const targets = sources.map((source) => random.chance() ? source : make());
  const [from, to] = [sources, targets].map((buffers) => buffers.map(({ address }) => address));
  const fold = { type, reduction: builtinReduction(op), mode, count, sources: from, targets: to };
  reducerOn(device).launch(device.stream, fold);

  const inputs = sources.map(({ before, start }) => before.slice(start, start + count));
  const results = prefixes(type, op, inputs);
  if (mode === "exclusive") {
    results.unshift(arrayOf(type, Array(count).fill(identity(type, op))));
  }
  targets.forEach(({ whole, before, start }, rank) => {
    const expected = before.slice();
    expected.set(mode === "total" ? results.at(-1) : results[rank], start);
    const label = `${mode} ${op} of ${ranks} × ${type.name}[${count}], target ${rank}`;
    assertEquals(shown(whole.toArray()), shown(expected), label);
  });
  for (const { whole } of [...sources, ...targets]) whole.free();
}

for (const type of NUMERIC_TYPES) {
  for (const op of Object.keys(OPERATIONS)) {
    if (type.family === "float" && op.startsWith("b")) continue;
    for (const mode of ["total", "inclusive", "exclusive"]) {
      checkFold(type, op, mode, random.int(2, 5), random.int(40, 150));
    }
    checkFold(type, op, "total", 1, random.int(1, 40));
  }
  checkFold(type, "sum", "inclusive", 2, 5000);
}
checkFold(NUMERIC_TYPES.at(-1), "sum", "inclusive", MAX_OPERANDS, 7);
