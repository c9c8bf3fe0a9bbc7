// Every collective call, blocking or not: from a caller's arguments to one checked Call, by the
// operation's row in the table.

import * as calls from "../calls/call.ts";
import * as op from "../calls/operations.ts";
import type { Operation } from "../calls/operations.ts";
import * as signature from "../calls/signature.ts";
import * as buffers from "../core/buffers.ts";
import type { Located } from "../core/buffers.ts";
import { evenCounts, fingerprintOf, totalOf } from "../core/counts.ts";
import { checkInteger, describe } from "../core/errors.ts";
import * as types from "../core/element_types.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import * as reductions from "../core/reductions.ts";
import { type Data, Memory } from "../memory/memory.ts";
import * as userData from "../memory/data.ts";
import { type Part, Region } from "../memory/region.ts";
import * as requests from "../runtime/request.ts";
import * as waiting from "../runtime/wait.ts";
import * as checks from "./arguments.ts";
import type { Context } from "./context.ts";
import { Holds, isSteady } from "./holds.ts";
import { collectiveOnParts, type CollectiveOptions } from "./region_collectives.ts";
import { onBundle, takesAsBundle } from "./records/bundles.ts";
import { reduceBigint } from "./wide_integers.ts";

const { checkData } = userData;
const { Call } = calls;
type Call = calls.Call<Located>;
const { BY_COUNTS, EVENLY, ROOT, WHOLE } = op;
const { NONE, packWord } = signature;
const { elementCount } = buffers;
const { elementTypeOf, FLOAT64, lengthOf, UINT8 } = types;
const { REDUCTIONS_BY_NAME } = reductions;
const { createRequest } = requests;
const { keys } = Object;
const { complete } = waiting;
const { checkCounts, checkKeys } = checks;

const aNumber = new Float64Array(1);

/** Blocking calls reuse one record. Making each its own adds a fifth to a program's first calls. */
const spare: { call: Call | undefined } = { call: undefined };

/**
 * Makes a call and returns its result, or starts it and returns a request. `argument` is the
 * reduction, the counts of an alltoallv, or a scatter's target.
 *
 * It is one long function on purpose: V8 then compiles it once, and not again into each caller.
 */
export function collective<Result>(
  context: Context,
  operation: Operation,
  blocking: boolean,
  data?: unknown,
  argument?: unknown,
  options?: CollectiveOptions,
): Result {
  const action = blocking ? operation.name : operation.twin, { rank, size } = context;
  context.enter(action);
  let root = operation.rooted ? 0 : NONE, into: Data | undefined;
  let counts: ArrayLike<number> | undefined;
  if (options !== undefined && options !== null) {
    const given = operation.rooted ? options.root : undefined;
    if (operation.result === "into") into = options.into as Data;
    if (operation.givesCounts || operation.cut === BY_COUNTS) {
      counts = operation.sources === ROOT ? options.sendCounts : options.recvCounts;
    }
    const used = (given === undefined ? 0 : 1) + (into === undefined ? 0 : 1) +
      (counts === undefined ? 0 : 1);
    const hasOthers = used === 0 || keys(options).length !== used;
    if (hasOthers) checkKeys(action, options, operation.options);
    if (typeof given === "number" && (given | 0) === given && given >= 0 && given < size) {
      root = given | 0;
    } else if (given !== undefined) checkInteger(action, "root", given, 0, size - 1);
    if (hasOthers && (options.sendOffsets !== undefined || options.recvOffsets !== undefined)) {
      return onParts(context, operation, blocking, root, data, argument, options);
    }
  }
  const receives = !operation.toRoot || root === rank, scatters = operation.result === "target";
  const isScalar = (typeof data === "number" || typeof data === "bigint") && blocking &&
    operation.folds && operation.cut === WHOLE;

  // The input.
  let type = UINT8, input: Located | undefined, length = 0;
  if (isScalar) {
    if (into !== undefined) checkKeys(action, options!, operation.rooted ? ["root"] : []);
    if (typeof data === "bigint") {
      return reduceBigint(context, action, operation, root, data, argument, runOwn) as Result;
    }
    aNumber[0] = data;
    type = FLOAT64;
    input = aNumber;
    length = 1;
  } else if (operation.carriesData && (!scatters || root === rank)) {
    const found = elementTypeOf(data);
    if (found !== undefined && (length = lengthOf(data as TypedArray)) > 0) {
      type = found;
      input = context.hostOnly ? data as TypedArray : context.locate(action, data as Data, type);
    } else if (data instanceof Region) {
      return onParts(context, operation, blocking, root, data, argument, options);
    } else if (takesAsBundle(operation, data)) {
      const how = { context, operation, blocking, action, root, op: argument };
      return onBundle(how, data, into) as Result;
    } else if (typeof data === "boolean" && blocking && operation.folds) {
      return reduceBoolean(context, operation, data, argument, options) as Result;
    } else {
      type = checkData(action, "data", data);
      length = elementCount(input = context.locate(action, data as Data, type));
    }
  }
  if (scatters) {
    let wanted = elementTypeOf(argument);
    if (wanted === undefined && argument instanceof Region) {
      return onParts(context, operation, blocking, root, data, argument, options);
    }
    wanted ??= checks.checkTarget(action, argument);
    if (input !== undefined && wanted !== type) {
      checks.checkSameType(action, "target", wanted, type);
    }
    type = wanted;
    if (typeof argument !== "function") into = argument as Data;
  }
  let call = blocking ? spare.call : undefined;
  if (call === undefined) call = new Call<Located>(operation, blocking, type, root);
  else {
    spare.call = undefined;
    call.operation = operation;
    call.type = type;
    call.root = root;
  }
  call.input = input;
  call.inputLength = length;
  call.length = operation.varies ? NONE : length;

  let reductionCode = NONE;
  if (operation.folds) {
    let reduction = REDUCTIONS_BY_NAME.get(argument);
    if (reduction === undefined && argument === "avg") {
      reduction = checks.checkAverage(action, operation, type);
      call.detail = signature.AVERAGED;
      call.divisor = size;
    } else if (
      reduction === undefined || (reduction.family === "bitwise" && type.family === "float")
    ) {
      const takesOwn = !isScalar && operation !== op.EXSCAN && checks.isUserOp(argument);
      if (!takesOwn) checks.refuseOp(action, argument, type);
      reduction = checks.checkUserOp(action, argument as never, length, data instanceof Memory);
      call.detail = reduction.width;
    }
    reductionCode = (call.reduction = reduction).code;
  }
  call.word = packWord(operation, blocking, type, reductionCode, root);

  // How much of its own input this rank gets, and then how much in all, if it can know.
  let expected: number | undefined = input === undefined ? undefined : length;
  if (operation.cut === EVENLY && input !== undefined) {
    if (length % size !== 0) refuseUneven(action, length, size);
    expected = length / size;
  } else if (operation.cut === BY_COUNTS && input !== undefined) {
    expected = cutByCounts(context, action, call, counts, argument)[rank]!;
  }
  if (operation.givesCounts) {
    expected = counts === undefined
      ? undefined
      : expectBlocks(context, action, call, counts, expected!);
  } else if (!operation.folds && operation.sources !== ROOT) expected! *= size;

  // The output.
  if (isScalar) {
    call.output = receives ? input : undefined;
    call.isOwn = true;
  } else if (operation.result === "data") {
    call.output = input;
    call.data = data as Data;
  } else if (receives && operation.carriesData) {
    let output: Located | undefined, room = 0;
    if (into !== undefined) {
      if (into === data && input !== undefined) {
        output = input;
        room = length;
      } else if (elementTypeOf(into) === type && (room = lengthOf(into as TypedArray)) > 0) {
        output = context.hostOnly ? into as TypedArray : context.locate(action, into, type);
      } else {
        if (into instanceof Region) {
          return onParts(context, operation, blocking, root, data, argument, options);
        }
        output = locateResult(context, action, scatters ? "target" : "into", into, type);
        room = elementCount(output);
      }
    }
    call.data = into;
    const hasSpare = operation.givesCounts && room > expected!;
    if (output !== undefined && (expected !== undefined || scatters) && !hasSpare) {
      if (expected !== undefined && room !== expected) {
        throw call.wrongLength(scatters ? "target" : "into", output, expected);
      }
      call.output = output;
    } else {
      if (output !== undefined || (input !== data && !scatters)) {
        call.caller = { policy: context.policy, data: data as Data, found: input!, into: output };
      }
      if (expected !== undefined && !scatters) call.makeOutput(expected);
    }
  }

  if (blocking) {
    context.collectives.start(call);
    const result = call.done && !call.failed ? call.value : complete(call);
    call.clear();
    spare.call = call;
    return (!isScalar ? result : receives ? aNumber[0] : undefined) as Result;
  }
  if ((input !== undefined && !isSteady(data as Data)) || (call.data && !isSteady(call.data))) {
    return startHeld(context, call, data as Data) as Result;
  }
  context.collectives.start(call);
  return createRequest(call, undefined, context) as Result;
}

/** A call with a Region or offsets. It comes back to `collective` with what stands for them. */
function onParts<Result>(
  context: Context,
  operation: Operation,
  blocking: boolean,
  root: number,
  data: unknown,
  argument: unknown,
  options: CollectiveOptions | undefined,
): Result {
  return collectiveOnParts(
    context,
    operation,
    blocking,
    root,
    data as Part,
    argument,
    options,
    collective,
  ) as Result;
}

function reduceBoolean(
  context: Context,
  operation: Operation,
  value: boolean,
  how: unknown,
  options: CollectiveOptions | undefined,
): boolean | undefined {
  if (REDUCTIONS_BY_NAME.get(how)?.family !== "logical") {
    throw new TypeError(
      `Cannot ${operation.name}: the operation is ${
        describe(how)
      } and the value is ${value}; pass land, lor or lxor, or a number`,
    );
  }
  const result = collective<number | undefined>(context, operation, true, +value, how, options);
  return result === undefined ? undefined : result !== 0;
}

function refuseUneven(action: string, length: number, size: number): never {
  throw new RangeError(
    `Cannot ${action}: data has ${length} elements; pass a multiple of the ${size} ranks, or use ${action}v`,
  );
}

/** Takes the caller's counts for cutting the input, or else an even split. */
function cutByCounts(
  { size }: Context,
  action: string,
  call: Call,
  option: ArrayLike<number> | undefined,
  argument: unknown,
): readonly number[] {
  const { operation: { folds, givesCounts }, inputLength } = call;
  const counts = givesCounts ? argument as ArrayLike<number> : option;
  call.sendCounts = counts === undefined && !givesCounts
    ? evenCounts(inputLength, size)
    : checkCounts(action, folds ? "recvCounts" : "sendCounts", counts!, size, inputLength);
  if (folds) call.detail ^= fingerprintOf(call.sendCounts);
  return call.sendCounts;
}

/** Takes the caller's `recvCounts`, and returns their total. */
function expectBlocks(
  { rank, size }: Context,
  action: string,
  call: Call,
  given: ArrayLike<number>,
  own: number,
): number {
  const counts = call.recvCounts = checkCounts(action, "recvCounts", given, size);
  if (counts[rank] === own) return totalOf(counts);
  throw new RangeError(
    `Cannot ${action}: recvCounts[${rank}] is ${
      counts[rank]
    }, but this rank's own block has ${own} elements; make them equal`,
  );
}

/** Checks a buffer for the result, apart from its length. */
function locateResult(
  context: Context,
  action: string,
  name: string,
  into: Data,
  type: ElementType,
) {
  checks.checkSameType(action, name, checkData(action, name, into), type);
  return context.locate(action, into, type);
}

/** Starts a nonblocking call on a Memory, or on an array that could change its length. */
function startHeld(context: Context, call: Call, data: Data): unknown {
  const holds = new Holds(), { input, output, caller, type } = call;
  if (output) call.output = holds.output(call.data ?? output as Data, output, type);
  else if (caller?.into) {
    call.caller = { ...caller, into: holds.output(call.data!, caller.into, type) };
  }
  if (input) call.input = input === output ? call.output : holds.input(data, input, type);
  return holds.request(context, () => (context.collectives.start(call), call), (result) => {
    if (call.output) holds.deliver(call.output, elementCount(call.output));
    return result;
  });
}

/** Runs a blocking call on the library's own host arrays, under the name of the user's call. */
export function runOwn(
  context: Context,
  call: calls.Call,
  input: TypedArray | undefined,
  name: Operation = call.operation,
): unknown {
  call.input = input;
  call.inputLength = input === undefined ? 0 : lengthOf(input);
  call.word = packWord(name, true, call.type, call.reduction?.code ?? NONE, call.root);
  call.isOwn = true;
  context.collectives.start(call);
  return complete(call);
}
