// Collective calls on buffers and scalars: from a caller's arguments to one checked description.
// Each function serves both the blocking call and its nonblocking twin.

import { elementCount } from "../core/buffers.ts";
import { evenCounts, fingerprintOf, totalOf } from "../core/counts.ts";
import { FLOAT64, INT64 } from "../core/element_types.ts";
import * as op from "../core/signature.ts";
import { type Data, Memory } from "../memory/memory.ts";
import { checkBuiltinOp, checkCounts, checkSameType, checkTarget } from "./arguments.ts";
import { checkUserOp, isUserOp } from "./arguments.ts";
import type { Context } from "./context.ts";
import { Holds } from "./holds.ts";
import type { IntoOptions, RecvCountsOptions, RootOptions, SendCountsOptions } from "./options.ts";
import type { Target } from "./point_to_point.ts";
import { UserCall } from "./user_call.ts";

export type Options = RootOptions & IntoOptions<Data> & RecvCountsOptions & SendCountsOptions;

export function barrier(context: Context, nonblocking: boolean): unknown {
  return UserCall.begin(context, op.BARRIER, nonblocking).execute(context);
}

export function bcast(context: Context, nonblocking: boolean, data: Data, options?: Options) {
  const call = UserCall.begin(context, op.BCAST, nonblocking, options);
  call.setRoot(context, options);
  call.length = call.setInput(context, data);
  call.output = call.input;
  call.result = data;
  return call.execute(context);
}

/** Reduce, allreduce, scan, exscan and reduceScatter. */
export function reduce(
  context: Context,
  operation: number,
  nonblocking: boolean,
  data: Data | number | bigint,
  how: unknown,
  options?: Options,
): unknown {
  const call = UserCall.begin(context, operation, nonblocking, options);
  if (operation === op.REDUCE) call.setRoot(context, options);
  const receives = operation !== op.REDUCE || call.root === context.rank;
  const scalar = typeof data === "number" || typeof data === "bigint";
  if (scalar && !nonblocking && operation !== op.REDUCE_SCATTER) {
    return reduceScalar(context, call, data, how, receives);
  }
  let length = call.length = call.setInput(context, data as Data);
  if (isUserOp(how) && operation !== op.EXSCAN) {
    call.reduction = checkUserOp(call.action, how, length, data instanceof Memory);
    call.detail = call.reduction.width;
  } else call.reduction = checkBuiltinOp(call.action, how, call.type);
  if (operation === op.REDUCE_SCATTER) {
    const counts = call.recvCounts = splitOf(context, call, "recvCounts", options, length);
    call.detail ^= fingerprintOf(counts);
    length = counts[context.rank]!;
  }
  if (receives) call.setOutput(context, options?.into, length);
  return call.execute(context);
}

const aNumber = new Float64Array(1), aBigint = new BigInt64Array(1);

function reduceScalar(
  context: Context,
  call: UserCall,
  value: number | bigint,
  how: unknown,
  receives: boolean,
): number | bigint | undefined {
  const isNumber = typeof value === "number";
  if (isNumber) aNumber[0] = value;
  else if ((aBigint[0] = value) !== aBigint[0]) {
    throw new RangeError(
      `Cannot ${call.action}: the value ${value}n does not fit in 64 signed bits; use comm.objects`,
    );
  }
  call.type = isNumber ? FLOAT64 : INT64;
  call.reduction = checkBuiltinOp(call.action, how, call.type);
  call.length = 1;
  call.input = isNumber ? aNumber : aBigint;
  if (receives) call.output = call.input;
  call.runOnHost(context, call.operation, call.type);
  call.clear();
  return !receives ? undefined : isNumber ? aNumber[0] : aBigint[0];
}

/** The caller's counts, which must cover `length`, or else an even split. */
function splitOf(
  context: Context,
  call: UserCall,
  name: "sendCounts" | "recvCounts",
  options: Options | undefined,
  length: number,
): number[] {
  const counts = options?.[name];
  if (counts === undefined) return evenCounts(length, context.size);
  return checkCounts(call.action, name, counts, context.size, length);
}

function checkDivides(context: Context, call: UserCall, length: number): void {
  if (length % context.size === 0) return;
  throw new RangeError(
    `Cannot ${call.action}: data has ${length} elements; pass a multiple of the ${context.size} ranks, or use ${call.action}v`,
  );
}

/** Gather, allgather and alltoall. */
export function gather(
  context: Context,
  operation: number,
  nonblocking: boolean,
  data: Data,
  options?: Options,
): unknown {
  const call = UserCall.begin(context, operation, nonblocking, options);
  if (operation === op.GATHER) call.setRoot(context, options);
  const length = call.length = call.setInput(context, data);
  if (operation === op.ALLTOALL) {
    checkDivides(context, call, length);
    call.setOutput(context, options?.into, length);
  } else if (operation === op.ALLGATHER || call.root === context.rank) {
    call.setOutput(context, options?.into, length * context.size);
  }
  return call.execute(context);
}

/** Gatherv, allgatherv and alltoallv. */
export function gatherv(
  context: Context,
  operation: number,
  nonblocking: boolean,
  data: Data,
  sendCounts: ArrayLike<number> | undefined,
  options?: Options,
): unknown {
  const call = UserCall.begin(context, operation, nonblocking, options), { rank, size } = context;
  if (operation === op.GATHERV) call.setRoot(context, options);
  let own = call.setInput(context, data);
  call.length = op.NONE;
  if (operation === op.ALLTOALLV) {
    call.sendCounts = checkCounts(call.action, "sendCounts", sendCounts!, size, own);
    own = call.sendCounts[rank]!;
  }
  const receives = operation !== op.GATHERV || call.root === rank;
  if (options?.recvCounts !== undefined) {
    const counts = call.recvCounts = checkCounts(
      call.action,
      "recvCounts",
      options.recvCounts,
      size,
    );
    if (counts[rank] !== own) {
      throw new RangeError(
        `Cannot ${call.action}: recvCounts[${rank}] is ${
          counts[rank]
        }, but this rank's own block has ${own} elements; make them equal`,
      );
    }
    if (receives) call.setOutput(context, options.into, totalOf(counts));
  } else if (receives) deferOutput(context, call, options?.into);
  return call.execute(context);
}

/** Chooses the output once the counts have been exchanged. */
function deferOutput(context: Context, call: UserCall, into: Data | undefined): void {
  let located = into === undefined ? undefined : call.locateResult(context, "into", into);
  if (located && call.nonblocking) {
    located = (call.holds = new Holds()).output(into!, located, call.type);
  }
  call.allocate = (length) => {
    if (!located) return call.allocateResult(context, length);
    if (elementCount(located) === length) {
      call.result = into;
      return located;
    }
    // The other ranks are already in the call, so it runs to its end before this one is told.
    call.refusal = call.wrongLength("into", located, length);
    return new call.type.array(length);
  };
}

/** Scatter and scatterv. */
export function scatter(
  context: Context,
  operation: number,
  nonblocking: boolean,
  data: Data | undefined,
  target: Target,
  options?: Options,
): unknown {
  const call = UserCall.begin(context, operation, nonblocking, options);
  const type = checkTarget(call.action, target);
  call.setRoot(context, options);
  call.length = op.NONE;
  if (call.root === context.rank) {
    const length = call.setInput(context, data!);
    checkSameType(call.action, "target", type, call.type);
    if (operation === op.SCATTER) checkDivides(context, call, length);
    const counts = operation === op.SCATTERV ? options : undefined;
    call.sendCounts = splitOf(context, call, "sendCounts", counts, length);
  }
  call.type = type;
  if (typeof target !== "function") {
    const output = call.output = call.locateResult(context, "target", target);
    const own = call.sendCounts?.[context.rank] ?? elementCount(output);
    if (elementCount(output) !== own) throw call.wrongLength("target", output, own);
    call.result = target;
  }
  return call.execute(context);
}
