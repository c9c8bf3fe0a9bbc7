// The commonest blocking calls, for valid arguments and typed arrays on the host. Each reads an
// array's type and length once, and goes straight to the channel or component. Anything else,
// and so every error, is left to the general functions, which take about 0.4 µs longer.

import * as types from "../core/element_types.ts";
import type { TypedArray } from "../core/element_types.ts";
import { arithmeticReduction } from "../core/reductions.ts";
import * as op from "../core/signature.ts";
import type { Data } from "../memory/memory.ts";
import { ANY } from "../calls/channel.ts";
import * as coll from "./collectives.ts";
import type { Context } from "./context.ts";
import type { RecvOptions, SendOptions } from "./options.ts";
import * as p2p from "./point_to_point.ts";

const { elementTypeOf, lengthOf, FLOAT64 } = types;
const { ALLREDUCE, ALLGATHER, ALLTOALL } = op;
const NO_OPTIONS: coll.Options & RecvOptions = {};

const isOptions = (options: unknown) => typeof options === "object" && !ArrayBuffer.isView(options);
const isIndex = (value: unknown, max: number): value is number =>
  typeof value === "number" && (value | 0) === value && value >= 0 && value <= max;

export function send(context: Context, data: Data, dest: number, options?: SendOptions): void {
  const type = elementTypeOf(data), given = options ?? NO_OPTIONS, { tag = 0 } = given;
  const count = type && context.hostOnly && isOptions(given) ? lengthOf(data as TypedArray) : 0;
  if (count === 0 || !isIndex(dest, context.size - 1) || !isIndex(tag, context.channel.maxTag)) {
    return p2p.send(context, "send", data, dest, options);
  }
  context.enter("send");
  context.channel.send(data as TypedArray, type!, count, dest | 0, tag | 0);
  context.countSent(count * type!.bytes);
}

export function recv(context: Context, target: p2p.Target, options?: RecvOptions): unknown {
  const type = elementTypeOf(target), given = options ?? NO_OPTIONS, { source, tag } = given;
  const array = target as TypedArray;
  const capacity = type && context.hostOnly && isOptions(given) ? lengthOf(array) : 0;
  if (
    capacity === 0 || !isIndex(source, context.size - 1) ||
    !(tag === undefined || isIndex(tag, context.channel.maxTag))
  ) return p2p.recv(context, target, options);
  context.enter("recv");
  const tagOrAny = tag === undefined ? ANY : tag | 0;
  const message = context.channel.recv(array, type!, capacity, source | 0, tagOrAny, "recv");
  if (message.count !== capacity) message.data = array.subarray(0, message.count);
  return message;
}

export function barrier(context: Context): void {
  context.enter("barrier");
  if (context.selection.shortcuts?.barrier(context.nextIndex)) context.advance();
  else coll.barrier(context, false);
}

export function bcast(context: Context, data: Data, options?: coll.Options): unknown {
  const type = elementTypeOf(data), given = options ?? NO_OPTIONS, { root = 0 } = given;
  if (
    type !== undefined && context.hostOnly && isOptions(given) && isIndex(root, context.size - 1)
  ) {
    const array = data as TypedArray, length = lengthOf(array), { shortcuts } = context.selection;
    context.enter("bcast");
    if (length > 0 && shortcuts?.bcast(array, type, length, root | 0, context.nextIndex)) {
      context.advance();
      return data;
    }
  }
  return coll.bcast(context, false, data, options);
}

/** The length of `data`, if `into` is a host array of its type and `times` as long. Otherwise 0. */
function plainLength(context: Context, data: unknown, type: unknown, into: unknown, times: number) {
  if (type === undefined || !context.hostOnly || elementTypeOf(into) !== type) return 0;
  const length = lengthOf(data as TypedArray);
  return lengthOf(into as TypedArray) === length * times ? length : 0;
}

const aNumber = new Float64Array(1);

export function allreduceNumber(
  context: Context,
  value: number,
  how: unknown,
  options?: coll.Options,
) {
  const reduction = arithmeticReduction(how), { shortcuts } = context.selection;
  if (reduction !== undefined && options === undefined) {
    context.enter("allreduce");
    aNumber[0] = value;
    if (shortcuts?.allreduce(aNumber, aNumber, FLOAT64, 1, context.nextIndex, reduction)) {
      context.advance();
      return aNumber[0];
    }
  }
  return coll.reduce(context, ALLREDUCE, false, value, how, options);
}

export function allreduce(
  context: Context,
  data: Data | bigint,
  how: unknown,
  options?: coll.Options,
) {
  const type = elementTypeOf(data), into = options?.into as TypedArray;
  const length = plainLength(context, data, type, into, 1), reduction = arithmeticReduction(how);
  if (length > 0 && reduction !== undefined) {
    context.enter("allreduce");
    const { selection: { shortcuts }, nextIndex } = context;
    if (shortcuts?.allreduce(data as TypedArray, into, type!, length, nextIndex, reduction)) {
      context.advance();
      return into;
    }
  }
  return coll.reduce(context, ALLREDUCE, false, data, how, options);
}

export function allgather(context: Context, data: Data, options?: coll.Options): unknown {
  const type = elementTypeOf(data), into = options?.into as TypedArray;
  const length = plainLength(context, data, type, into, context.size);
  if (length > 0) {
    context.enter("allgather");
    const { selection: { shortcuts }, nextIndex } = context;
    if (shortcuts?.allgather(data as TypedArray, into, type!, length, nextIndex)) {
      context.advance();
      return into;
    }
  }
  return coll.gather(context, ALLGATHER, false, data, options);
}

export function alltoall(context: Context, data: Data, options?: coll.Options): unknown {
  const type = elementTypeOf(data), into = options?.into as TypedArray;
  const length = plainLength(context, data, type, into, 1);
  if (length > 0 && length % context.size === 0) {
    context.enter("alltoall");
    const { selection: { shortcuts }, nextIndex } = context;
    if (shortcuts?.alltoall(data as TypedArray, into, type!, length, nextIndex)) {
      context.advance();
      return into;
    }
  }
  return coll.gather(context, ALLTOALL, false, data, options);
}
