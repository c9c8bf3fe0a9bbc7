// The SIMD folds, as WebAssembly text. `deno task generate` assembles them.
//
// Each is `(to, left, right, bytes)`: to[i] = left[i] op right[i]. It works in whole 16-byte
// vectors, so it may read and write up to 15 bytes past the end.
//
// Each has a twin, which is `(to, bytes)`: to[i] = to[i] op to[i + SCRATCH_HALF], in
// whole 64-byte lines. Deno checks the bounds of every access in code, and with one pointer that
// costs much less: 8 KiB of Float32 takes 0.55 µs, against 1.05 µs with three.

import { type ElementType, FLOAT16, NUMERIC_TYPES } from "../../core/element_types.ts";
import { BUILTIN_REDUCTIONS, type Reduction } from "../../core/reductions.ts";
import { SCRATCH_HALF } from "../layout.ts";

const A = "(local.get $a)", B = "(local.get $b)";
const ZERO = "(v128.const i64x2 0 0)";

const integerShape = ({ bytes }: ElementType) => `i${8 * bytes}x${16 / bytes}`;
const shape = (type: ElementType) =>
  type.family === "float" ? `f${8 * type.bytes}x${16 / type.bytes}` : integerShape(type);
const splat = (shape: string, value: string) =>
  `(v128.const ${shape}${` ${value}`.repeat(Number(shape.split("x")[1]))})`;

/** There is no 8-bit multiply: widen, multiply, then wrap or saturate and narrow. */
function byteProduct(clamped: boolean): string {
  const half = (side: string) =>
    `(${clamped ? "i16x8.min_u" : "v128.and"} (i16x8.extmul_${side}_i8x16_u ${A} ${B})
      ${splat("i16x8", "255")})`;
  return `(i8x16.narrow_i16x8_u ${half("low")} ${half("high")})`;
}

/** There is no 64-bit min or max, and only a signed comparison. */
function wideExtreme(name: string, signed: boolean): string {
  const key = (x: string) => signed ? x : `(v128.xor ${x} ${splat("i64x2", "0x8000000000000000")})`;
  return `(v128.bitselect ${A} ${B} (i64x2.${name === "min" ? "lt" : "gt"}_s ${key(A)} ${key(B)}))`;
}

/**
 * Math.min and Math.max, in half the x86 instructions of WebAssembly's own, which also make each
 * NaN canonical. The two orders of pmin or pmax differ only for a NaN, or for zeros of both signs.
 */
function floatExtreme(name: string, lanes: string): string {
  const both = `(${lanes}.p${name} ${A} ${B}) (${lanes}.p${name} ${B} ${A})`;
  return name === "min"
    ? `(v128.or ${both})`
    : `(v128.or (v128.and ${both}) (${lanes}.ne ${both}))`;
}

/** Through Float32, four lanes at a time, with the functions of half_floats.wat. */
function halfFloat(name: string): string {
  const instruction = { sum: "add", prod: "mul" }[name] ?? name;
  const four = (side: string) => {
    const widened = (x: string) => `(call $widen (i32x4.extend_${side}_i16x8_u ${x}))`;
    return `(call $narrow (f32x4.${instruction} ${widened(A)} ${widened(B)}))`;
  };
  return `(i16x8.narrow_i32x4_u ${four("low")} ${four("high")})`;
}

function arithmetic(name: string, type: ElementType): string {
  if (type === FLOAT16) return halfFloat(name);
  const lanes = shape(type), clamped = type.family === "clamped";
  if (name === "sum") return `(${lanes}.${clamped ? "add_sat_u" : "add"} ${A} ${B})`;
  if (name === "prod") return type.bytes === 1 ? byteProduct(clamped) : `(${lanes}.mul ${A} ${B})`;
  if (type.family === "float") return floatExtreme(name, lanes);
  const signed = type.family === "signed";
  if (type.bytes === 8) return wideExtreme(name, signed);
  return `(${lanes}.${name}_${signed ? "s" : "u"} ${A} ${B})`;
}

function logical(name: string, type: ElementType): string {
  // A half float is zero if all bits but its sign are, and its 1 is 0x3c00.
  const truth = (x: string) =>
    type === FLOAT16
      ? `(i16x8.ne (v128.and ${x} ${splat("i16x8", "0x7fff")}) ${ZERO})`
      : `(${shape(type)}.ne ${x} ${ZERO})`;
  const one = type === FLOAT16 ? splat("i16x8", "0x3c00") : splat(shape(type), "1");
  return `(v128.and (v128.${name.slice(1)} ${truth(A)} ${truth(B)}) ${one})`;
}

/** The vector expression for `$a op $b`, unless the two do not go together. */
function expression({ name, family }: Reduction, type: ElementType): string | undefined {
  if (family === "logical") return logical(name, type);
  if (family === "arithmetic") return arithmetic(name, type);
  return type.family === "float" ? undefined : `(v128.${name.slice(1)} ${A} ${B})`;
}

/** Where a loop finds its operands: a pointer's name, and a fixed distance from it. */
type Place = [pointer: string, offset: number];

/** Runs while more than `until` bytes are left. Loads come before stores, which is 30% faster. */
function loop(
  expression: string,
  vectors: number,
  until: number,
  ...places: [Place, Place, Place]
) {
  const [to, left, right] = places;
  const at = ([pointer, offset]: Place, vector: number) =>
    `offset=${offset + 16 * vector} (local.get $${pointer})`;
  const each = (step: (vector: number) => string) =>
    Array.from({ length: vectors }, (_, vector) => step(vector)).join("\n");
  const advance = (name: string, by: number) =>
    `(local.set $${name} (i32.add (local.get $${name}) (i32.const ${by})))`;
  const pointers = [...new Set(places.map(([pointer]) => pointer))];
  const guard = `(i32.gt_s (local.get $bytes) (i32.const ${until}))`;
  const folds = each((i) =>
    `(local.set $a (v128.load ${at(left, i)}))
     (local.set $b (v128.load ${at(right, i)}))
     (local.set $result${i} ${expression})`
  );
  return `(if ${guard} (then (loop $next
    ${folds}
    ${each((i) => `(v128.store ${at(to, i)} (local.get $result${i}))`)}
    ${pointers.map((pointer) => advance(pointer, 16 * vectors)).join(" ")}
    ${advance("bytes", -16 * vectors)}
    (br_if $next ${guard}))))`;
}

function foldPair(expression: string, places: number[], id: number): string {
  const entries = places.map((at) => `(elem (i32.const ${2 * at}) $apart${id} $into${id})`);
  const locals = ["a", "b", "result0", "result1", "result2", "result3"]
    .map((name) => `(local $${name} v128)`).join(" ");
  const apart: [Place, Place, Place] = [["to", 0], ["left", 0], ["right", 0]];
  return `(func $apart${id}
      (param $to i32) (param $left i32) (param $right i32) (param $bytes i32) ${locals}
      ${loop(expression, 4, 63, ...apart)}
      ${loop(expression, 1, 0, ...apart)})
    (func $into${id} (param $to i32) (param $bytes i32) ${locals}
      ${loop(expression, 4, 0, ["to", 0], ["to", 0], ["to", SCRATCH_HALF])})
    ${entries.join(" ")}`;
}

/**
 * The text of the module. Its table holds each fold and then its twin, in the order of
 * `type.code << 4 | reduction.code`. As exports they would take each rank 2 ms to instantiate.
 */
export function foldSource(halfFloats: string): string {
  // Many pairs share their code: a sum does not depend on the sign, nor `band` on the width.
  const placesByExpression = new Map<string, number[]>();
  for (const reduction of BUILTIN_REDUCTIONS) {
    for (const type of NUMERIC_TYPES) {
      const code = expression(reduction, type);
      if (code === undefined) continue;
      const places = placesByExpression.get(code) ?? [];
      placesByExpression.set(code, [...places, type.code << 4 | reduction.code]);
    }
  }
  const pairs = [...placesByExpression].map(([code, places], id) => foldPair(code, places, id));
  return `(module (import "job" "heap" (memory MAX_PAGES MAX_PAGES shared))
    (table (export "table") ${32 * NUMERIC_TYPES.length} funcref)
    ${halfFloats}
    ${pairs.join("\n")})`;
}
