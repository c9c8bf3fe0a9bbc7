// The commonest blocking calls, for valid arguments and typed arrays on the host. Each reads an
// array's type and length once, and goes straight to the channel or component. Anything else,
// and so every error, is left to the general functions, which take about 100 ns longer.

import * as types from "../core/element_types.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import { builtinReduction, type Reduction } from "../core/reductions.ts";
import * as op from "../core/signature.ts";
import type { Data } from "../memory/memory.ts";
import { ANY } from "../transport/channel.ts";
import * as coll from "./collectives.ts";
import type { Context } from "./context.ts";
import type { RecvOptions, SendOptions } from "./options.ts";
import * as p2p from "./point_to_point.ts";
import { UserCall } from "./user_call.ts";

const { elementTypeOf, lengthOf, FLOAT64, UINT8 } = types;
const { BARRIER, BCAST, ALLREDUCE, ALLGATHER, ALLTOALL, NONE, packWord } = op;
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

/** Only the fields that `run` sets ever change. */
const call = new UserCall();

function run(
  context: Context,
  operation: number,
  type: ElementType,
  length: number,
  root: number,
  reduction: Reduction | undefined,
  input: TypedArray | undefined,
  output: TypedArray | undefined,
): void {
  call.word = packWord(operation, false, type, reduction ? reduction.code : NONE, root);
  call.operation = operation;
  call.type = type;
  call.length = length;
  call.root = root;
  call.reduction = reduction;
  call.input = input;
  call.output = output;
  context.runOnHost(call);
  call.input = call.output = undefined;
}

export function barrier(context: Context): void {
  if (!context.hostOnly) return void coll.barrier(context, false);
  context.enter("barrier");
  run(context, BARRIER, UINT8, 0, NONE, undefined, undefined, undefined);
}

export function bcast(context: Context, data: Data, options?: coll.Options): unknown {
  const type = elementTypeOf(data), given = options ?? NO_OPTIONS, { root = 0 } = given;
  const array = data as TypedArray;
  const length = type && context.hostOnly && isOptions(given) ? lengthOf(array) : 0;
  if (length === 0 || !isIndex(root, context.size - 1)) {
    return coll.bcast(context, false, data, options);
  }
  context.enter("bcast");
  run(context, BCAST, type!, length, root | 0, undefined, array, array);
  return data;
}

/** The length of `data`, if `into` is a host array of its type and `times` as long. Otherwise 0. */
function plainLength(context: Context, data: unknown, type: unknown, into: unknown, times: number) {
  if (type === undefined || !context.hostOnly || elementTypeOf(into) !== type) return 0;
  const length = lengthOf(data as TypedArray);
  return lengthOf(into as TypedArray) === length * times ? length : 0;
}

const aNumber = new Float64Array(1);

export function allreduce(
  context: Context,
  data: Data | number | bigint,
  how: unknown,
  options?: coll.Options,
): unknown {
  const reduction = builtinReduction(how), isArithmetic = reduction?.family === "arithmetic";
  if (isArithmetic && typeof data === "number" && options === undefined) {
    context.enter("allreduce");
    aNumber[0] = data;
    run(context, ALLREDUCE, FLOAT64, 1, NONE, reduction, aNumber, aNumber);
    return aNumber[0];
  }
  const type = elementTypeOf(data), into = options?.into as TypedArray;
  const length = isArithmetic ? plainLength(context, data, type, into, 1) : 0;
  if (length === 0) return coll.reduce(context, ALLREDUCE, false, data, how, options);
  context.enter("allreduce");
  run(context, ALLREDUCE, type!, length, NONE, reduction, data as TypedArray, into);
  return into;
}

export function allgather(context: Context, data: Data, options?: coll.Options): unknown {
  const type = elementTypeOf(data), into = options?.into as TypedArray;
  const length = plainLength(context, data, type, into, context.size);
  if (length === 0) return coll.gather(context, ALLGATHER, false, data, options);
  context.enter("allgather");
  run(context, ALLGATHER, type!, length, NONE, undefined, data as TypedArray, into);
  return into;
}

export function alltoall(context: Context, data: Data, options?: coll.Options): unknown {
  const type = elementTypeOf(data), into = options?.into as TypedArray;
  const length = plainLength(context, data, type, into, 1);
  if (length === 0 || length % context.size !== 0) {
    return coll.gather(context, ALLTOALL, false, data, options);
  }
  context.enter("alltoall");
  run(context, ALLTOALL, type!, length, NONE, undefined, data as TypedArray, into);
  return into;
}
