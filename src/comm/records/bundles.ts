// `allreduce`, `reduce` and `bcast` of a list or record of buffers, or of a record of numbers.

import { addressOf, hasLibc } from "../../../ffi/libc.ts";
import { Call } from "../../calls/call.ts";
import { ALLREDUCE, BCAST, type Operation, REDUCE } from "../../calls/operations.ts";
import { AVERAGED, BUNDLED, NONE, packWord } from "../../calls/signature.ts";
import { type Located, onHost, viewsAmong } from "../../core/buffers.ts";
import { fingerprintOfText } from "../../core/counts.ts";
import { type ElementType, elementTypeOf, FLOAT64, lengthOf } from "../../core/element_types.ts";
import type { TypedArray } from "../../core/element_types.ts";
import { describe } from "../../core/errors.ts";
import { holdsOptions } from "../../core/options.ts";
import { builtinReduction, type Reduction } from "../../core/reductions.ts";
import { checkData } from "../../memory/data.ts";
import { type Data, Memory } from "../../memory/memory.ts";
import { StepsTask } from "../../runtime/steps.ts";
import { complete } from "../../runtime/wait.ts";
import { checkAverage, checkKeys, isUserOp, refuseOp } from "../arguments.ts";
import type { Context } from "../context.ts";
import { Holds } from "../holds.ts";
import { type Group, keepPlan, type Shape, takePlan } from "./packing.ts";

/** The user's call, as far as `collective` has checked it. */
export interface BundleCall {
  readonly context: Context;
  readonly operation: Operation;
  readonly blocking: boolean;
  readonly action: string;
  readonly root: number;
  readonly op: unknown;
}

interface Buffers extends Shape {
  readonly data: Data[];
  readonly located: Located[];
}

/** An array of numbers is a typed array gone wrong, and an instance with no fields, such as a Date, is no record. */
function isListOrRecord(value: unknown): boolean {
  if (Array.isArray(value)) return typeof value[0] !== "number";
  return holdsOptions(value) &&
    ((value.constructor ?? Object) === Object || Object.keys(value).length > 0);
}

export function takesAsBundle(operation: Operation, data: unknown): data is object {
  return (operation === ALLREDUCE || operation === REDUCE || operation === BCAST) &&
    isListOrRecord(data);
}

const pathTo = (label: string, names: string[] | undefined, i: number) =>
  names ? `${label}.${names[i]}` : `${label}[${i}]`;

function locateAll(
  { context, action }: BundleCall,
  label: string,
  names: string[] | undefined,
  data: Data[],
): Buffers {
  const count = data.length, located = new Array<Located>(count);
  const types = new Array<ElementType>(count), lengths = new Array<number>(count);
  for (let i = 0; i < count; i++) {
    const buffer = data[i]!, type = elementTypeOf(buffer);
    if (type && context.hostOnly && (lengths[i] = lengthOf(buffer as TypedArray)) > 0) {
      types[i] = type;
      located[i] = buffer as TypedArray;
    } else {
      types[i] = checkData(action, pathTo(label, names, i), buffer);
      lengths[i] = (located[i] = context.locate(action, buffer, types[i]!)).length;
    }
  }
  return { names, types, lengths, data, located };
}

function locateInto(how: BundleCall, input: Buffers, into: unknown): Buffers {
  const { names } = input, refusal = `Cannot ${how.action}: `;
  const tell = (keys: string[] | undefined, count: number) =>
    keys ? `{ ${keys.toSorted().join(", ")} }` : `a list of ${count}`;
  const keys = holdsOptions(into) ? Object.keys(into) : undefined;
  const count = keys?.length ?? (Array.isArray(into) ? into.length : NONE);
  if (
    count !== input.data.length || !keys !== !names ||
    names?.some((name) => !Object.hasOwn(into as object, name))
  ) {
    const found = count === NONE ? describe(into) : tell(keys, count);
    throw new TypeError(
      `${refusal}into is ${found} and data is ${tell(names, input.data.length)}; make them alike`,
    );
  }
  const data = names?.map((name) => Reflect.get(into as object, name)) ?? [...into as Data[]];
  const output = locateAll(how, "into", names, data);
  const i = input.types
    .findIndex((type, i) => type !== output.types[i] || input.lengths[i] !== output.lengths[i]);
  if (i < 0) return output;
  const told = (label: string, { types, lengths }: Buffers) =>
    `${pathTo(label, names, i)} is ${types[i]!.name}[${lengths[i]}]`;
  throw new (input.types[i] === output.types[i] ? RangeError : TypeError)(
    `${refusal}${told("into", output)} and ${told("data", input)}; make them equal`,
  );
}

function allocateAll({ policy }: Context, input: Buffers): Buffers {
  const made = input.data.map((data, i) =>
    policy.allocateLike(data, input.located[i]!, input.types[i]!, input.lengths[i]!)
  );
  return { ...input, data: made.map(([data]) => data), located: made.map(([, found]) => found) };
}

/** Packed buffers are read first and written last, but one long buffer's call could spoil another's. */
function checkApart(action: string, members: number[], input: Buffers, output: Buffers): void {
  const spaces = new Map<unknown, number>();
  const spans = members.flatMap((index) =>
    [input, output].map((side) => {
      const buffer = side.located[index]!, byAddress = !onHost(buffer) || hasLibc();
      const owner = byAddress ? undefined : buffer.buffer;
      if (!spaces.has(owner)) spaces.set(owner, spaces.size);
      const start = !onHost(buffer)
        ? buffer.address
        : byAddress
        ? addressOf(buffer)
        : buffer.byteOffset;
      const end = start + side.lengths[index]! * side.types[index]!.bytes;
      return { index, space: spaces.get(owner)!, start, end, isWritten: side === output };
    })
  ).sort((a, b) => a.space - b.space || a.start - b.start);
  spans.forEach((span, i) => {
    for (let next = spans[++i]; next?.space === span.space; next = spans[++i]) {
      if (next.start >= span.end) break;
      if (next.index === span.index || !(next.isWritten || span.isWritten)) continue;
      const [a, b] = [span, next].map(({ index, isWritten }) =>
        pathTo(isWritten && output !== input ? "into" : "data", input.names, index)
      );
      throw new RangeError(`Cannot ${action}: ${a} and ${b} overlap; list each buffer once`);
    }
  });
}

function checkOp({ operation, action, op }: BundleCall, type: ElementType): Reduction | undefined {
  if (!operation.folds) return undefined;
  if (op === "avg") return checkAverage(action, operation, type);
  if (isUserOp(op)) {
    throw new TypeError(
      `Cannot ${action}: the operation is your own and the data is a bundle; pass a built-in one, or make a call for each buffer`,
    );
  }
  const reduction = builtinReduction(op);
  if (reduction && (reduction.family !== "bitwise" || type.family !== "float")) return reduction;
  refuseOp(action, op, type);
}

function callFor(
  how: BundleCall,
  type: ElementType,
  fingerprint: number,
  input: Located,
  output: Located | undefined,
): Call<Located> {
  const { operation, blocking, root } = how,
    call = new Call<Located>(operation, blocking, type, root);
  call.reduction = checkOp(how, type);
  call.word = packWord(operation, blocking, type, call.reduction?.code ?? NONE, root);
  call.detail = BUNDLED | fingerprint >>> 2 | (how.op === "avg" ? AVERAGED : 0);
  if (how.op === "avg") call.divisor = how.context.size;
  call.length = call.inputLength = (call.input = input).length;
  call.output = output;
  return call;
}

/** Makes the calls in order, and then the result. It is `kept` that a request must hold. */
function run(how: BundleCall, calls: Call<Located>[], kept: Data[], finish: () => unknown) {
  const { context } = how;
  if (how.blocking) {
    for (const call of calls) {
      context.collectives.start(call);
      complete(call);
    }
    return finish();
  }
  const holds = new Holds();
  for (const data of kept) holds.keep(data);
  return holds.request(context, () => {
    for (const call of calls) context.collectives.start(call);
    const task = new StepsTask(inTurn(calls), calls[0]!);
    const allBuffers = () => viewsAmong(...calls.flatMap((call) => call.buffers()));
    task.buffers = allBuffers;
    return task;
  }, finish);
}

function* inTurn(calls: Call<Located>[]) {
  for (const call of calls) yield call;
}

const receives = ({ context, operation, root }: BundleCall) =>
  !operation.toRoot || root === context.rank;

function onNumbers(how: BundleCall, record: Record<string, number>, names: string[]): unknown {
  const sorted = names.toSorted(), values = new Float64Array(names.length);
  sorted.forEach((name, i) => {
    if (typeof (record[name]) === "number") return void (values[i] = record[name]);
    throw new TypeError(
      `Cannot ${how.action}: data.${name} is ${describe(record[name])} and data.${
        names[0]
      } is a number; pass only numbers, or only buffers`,
    );
  });
  const fingerprint = fingerprintOfText(JSON.stringify(sorted));
  const call = callFor(how, FLOAT64, fingerprint, values, receives(how) ? values : undefined);
  call.isOwn = true;
  const result = { ...record };
  return run(how, [call], [], () => {
    sorted.forEach((name, i) => result[name] = values[i]!);
    return receives(how) ? result : undefined;
  });
}

function mayResize(buffer: Located | undefined): boolean {
  if (!buffer || !onHost(buffer)) return false;
  return (buffer.buffer as ArrayBuffer).resizable ?? (buffer.buffer as SharedArrayBuffer).growable;
}

/** Where a group is packed: on the device if one of its buffers is. */
function flatFor({ policy }: Context, group: Group, input: Buffers, made: Data[]): Located {
  const { data, located } = input;
  const model = policy.buffers === "host"
    ? undefined
    : group.members.find((i) => !onHost(located[i]!) && data[i] instanceof Memory);
  if (model === undefined) return group.array;
  const [memory, flat] = policy.allocateLike(
    data[model]!,
    located[model]!,
    group.type,
    group.length,
  );
  made.push(memory);
  return flat;
}

/** Makes the call and returns its result, or starts it and returns a request. */
export function onBundle(how: BundleCall, bundle: object, into: unknown): unknown {
  const { context, operation, action } = how, { stats } = context.policy;
  context.channel.refuseStrangers?.(action);
  const names = Array.isArray(bundle) ? undefined : Object.keys(bundle);
  const values = names?.map((name) => Reflect.get(bundle, name)) ?? (bundle as Data[]).slice();
  if (values.length === 0 || (names && typeof values[0] === "number")) {
    if (values.length > 0) {
      checkKeys(action, into ? { into } : {}, operation.rooted ? ["root"] : []);
    }
    if (names) return onNumbers(how, bundle as Record<string, number>, names);
    const none = new Float64Array(0), call = callFor(how, FLOAT64, 0, none, none);
    return run(how, [call], [], () => receives(how) ? into ?? [] : undefined);
  }
  const input = locateAll(how, "data", names, values), plan = takePlan(input);
  for (const { type } of plan.groups) checkOp(how, type);
  const isBcast = operation === BCAST, isRoot = how.root === context.rank;
  if (isBcast) into = bundle;
  const output = !receives(how)
    ? undefined
    : into === bundle
    ? input
    : into === undefined
    ? allocateAll(context, input)
    : locateInto(how, input, into);
  if (output && into !== undefined && plan.groups.length > 1) {
    const alone = plan.groups.flatMap(({ isAlone, members }) => isAlone ? members : []);
    checkApart(action, alone, input, output);
  }

  const onDevice: Data[] = [], flats: (Located | undefined)[] = [];
  const calls = plan.groups.map((group, i) => {
    let from = input.located[group.members[0]!]!, to = output?.located[group.members[0]!];
    if (!group.isAlone || (!how.blocking && (mayResize(from) || mayResize(to)))) {
      from = flats[i] = flatFor(context, group, input, onDevice);
      to &&= from;
      if (!isBcast || isRoot) group.copy(from, input.located, true, stats);
    }
    return callFor(how, group.type, plan.fingerprint, from, to);
  });
  const kept = how.blocking ? values : [...values, ...output?.data ?? [], ...onDevice];
  return run(how, calls, kept, () => {
    if (output && !(isBcast && isRoot)) {
      flats.forEach((flat, i) => plan.groups[i]!.copy(flat!, output.located, false, stats));
    }
    for (const memory of onDevice) (memory as Memory).free();
    keepPlan(plan);
    if (!output || into !== undefined) return output && into;
    return names ? Object.fromEntries(names.map((name, i) => [name, output.data[i]])) : output.data;
  });
}
