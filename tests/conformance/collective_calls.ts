// One description of a collective call gives every rank its arguments and its expected result.
import {
  type ArrayType,
  type Communicator,
  type Data,
  Memory,
  type TypedArray,
} from "../../mod.ts";
import { blank, type Context } from "./context.ts";
import { expect, expectElements, expectEqual, labelled } from "./expect.ts";
import { builtinOps, concat, evenCounts, foldSamples, identity, part } from "./oracle.ts";
import { range, sample, sum, TYPES, USER_OPS } from "./oracle.ts";
import { Random } from "../support/random.ts";

export const REDUCTIONS = ["reduce", "allreduce", "scan", "exscan", "reduceScatter"];
export const MOVEMENTS = [
  ...["bcast", "gather", "allgather", "alltoall", "scatter"],
  ...["gatherv", "allgatherv", "alltoallv", "scatterv"],
];
export const OUTPUTS = ["new", "into", "in place"];

export interface Call {
  name: string;
  type: ArrayType;
  /** Elements in one rank's part; where counts vary, in the longest part. */
  length: number;
  op: string;
  root: number;
  nonblocking: boolean;
  /** One of OUTPUTS or "overlapping". Each rank chooses among the former if "mixed", or all if "any". */
  output: string;
  seed: number;
}

/** A call whose unstated properties are random, and the same on every rank. */
export function planCall(ctx: Context, comm: Communicator, given: Partial<Call>): Call {
  const random = ctx.shared;
  const name = given.name ?? random.pick([...REDUCTIONS, ...REDUCTIONS, ...MOVEMENTS]);
  const type = given.type ?? random.pick(TYPES);
  const userOps = name === "exscan" || name === "reduceScatter" ? ["horner"] : ["horner", "rotate"];
  const usesUserOp = name !== "exscan" && random.chance(0.15);
  const call = {
    name,
    type,
    length: random.logInt(ctx.lengthUpTo(type, random.chance(0.1) ? 300_000 : 6000)),
    op: REDUCTIONS.includes(name) ? random.pick(usesUserOp ? userOps : builtinOps(type)) : "",
    root: random.int(0, comm.size - 1),
    nonblocking: random.chance(0.4),
    output: random.pick([...OUTPUTS, "mixed"]),
    seed: random.uint32(),
    ...given,
  };
  call.length -= call.length % (USER_OPS[call.op]?.width ?? 1);
  return call;
}

/** Uneven counts of at most `length`, with none, one, some or all but one of them zero. */
function unevenCounts(random: Random, size: number, length: number): number[] {
  const special = random.int(0, size - 1);
  const others = random.pick([() => 0, () => random.int(0, length), () => random.logInt(length)]);
  const counts = range(size).map((rank) => rank === special ? length : others());
  if (size > 1 && random.chance(0.3)) counts[(special + 1) % size] = 0;
  return counts;
}

/** A user operation on a Memory gets its parts as Memory too. */
function overData({ combine, width }) {
  const arrayOf = (part: Data) => part instanceof Memory ? part.array : part;
  return { width, combine: (accumulator, next) => combine(arrayOf(accumulator), arrayOf(next)) };
}

interface Shape {
  input?: TypedArray;
  /** Undefined on a rank that gets no result. */
  result?: TypedArray;
  /** The arguments between the data and the options. */
  args?: unknown[];
  options?: object;
  /** The counts that come with the result. */
  counts?: number[];
  /** Where the input lies in the result, for a gather in place. */
  slot?: number;
}

function reductionShape(ctx: Context, { rank, size }: Communicator, call: Call): Shape {
  const { name, type, op, root, seed } = call;
  const random = new Random(seed);
  const inputOf = (r: number, length: number) =>
    sample(type, length, [seed, r], op, !ctx.ordered && !(op in USER_OPS));
  const args = [op in USER_OPS ? overData(USER_OPS[op]) : op];
  if (name === "reduceScatter") {
    const width = USER_OPS[op]?.width ?? 1;
    const isEven = width === 1 && random.chance();
    const counts = isEven
      ? evenCounts(call.length, size)
      : unevenCounts(random, size, call.length / width).map((count) => count * width);
    const result = part(foldSamples(op, size, sum(counts), inputOf), counts, rank);
    const options = isEven ? {} : { recvCounts: counts };
    return { input: inputOf(rank, sum(counts)), result, args, options };
  }
  const input = inputOf(rank, call.length);
  if (name === "reduce" && rank !== root) return { input, args, options: { root } };
  const folded = { scan: rank + 1, exscan: rank }[name] ?? size;
  const result = folded
    ? foldSamples(op, folded, call.length, inputOf)
    : identity(op, type, call.length);
  return { input, result, args, options: name === "reduce" ? { root } : {} };
}

function movementShape(ctx: Context, { rank, size }: Communicator, call: Call): Shape {
  const { name, type, length, root, seed } = call;
  const random = new Random(seed);
  const ranks = range(size);
  const varies = name.endsWith("v");
  const counts = varies ? unevenCounts(random, size, length) : ranks.map(() => length);
  const allGiveCounts = random.chance();
  const givesCounts = varies && (ctx.isChecked ? ctx.own.chance() : allGiveCounts);
  const asArrayLike = (values: number[]) => ctx.own.chance() ? values : Int32Array.from(values);

  if (name.startsWith("alltoall")) {
    // Rotating the counts gives a rank as much as it sends, which a call in place needs.
    const rotates = !varies || random.chance();
    const rows = ranks.map((from) =>
      rotates ? ranks.map((to) => counts[(to - from + size) % size]) : random.shuffled(counts)
    );
    const block = (from: number, to: number) => sample(type, rows[from][to], [seed, from, to]);
    const recvCounts = rows.map((row) => row[rank]);
    return {
      input: concat(ranks.map((to) => block(rank, to))),
      result: concat(ranks.map((from) => block(from, rank))),
      args: varies ? [asArrayLike(rows[rank])] : [],
      options: givesCounts ? { recvCounts: asArrayLike(recvCounts) } : {},
      counts: varies ? recvCounts : undefined,
    };
  }
  const block = (r: number) => sample(type, counts[r], [seed, r]);
  if (name === "scatterv" && random.chance(0.3)) {
    const whole = sample(type, length, [seed]);
    const result = part(whole, evenCounts(length, size), rank);
    return { input: rank === root ? whole : undefined, result, options: { root } };
  }
  if (name.startsWith("scatter")) {
    const isTold = varies && (rank === root || !ctx.isChecked || givesCounts);
    return {
      input: rank === root ? concat(ranks.map(block)) : undefined,
      result: block(rank),
      options: isTold ? { root, sendCounts: asArrayLike(counts) } : { root },
    };
  }
  const isRooted = name.startsWith("gather");
  return {
    input: block(rank),
    result: isRooted && rank !== root ? undefined : concat(ranks.map(block)),
    options: { ...isRooted && { root }, ...givesCounts && { recvCounts: asArrayLike(counts) } },
    counts: varies ? counts : undefined,
    slot: sum(counts.slice(0, rank)),
  };
}

function prepareBcast(ctx: Context, comm: Communicator, { type, length, root, seed }: Call) {
  const values = sample(type, length, [seed]);
  const buffer = ctx.buffer(comm.rank === root ? values : blank(type, length));
  return {
    args: [buffer.data],
    options: { root },
    verify(returned: unknown) {
      expect(returned === buffer.data, "bcast did not return its argument");
      buffer.expect(values);
    },
  };
}

function prepareScatter(ctx: Context, call: Call, output: string, shape: Shape) {
  if (output === "overlapping" && shape.input) {
    const { data, into, expectResult } = ctx.overlapping(shape.input, shape.result.length);
    return { args: [data, into], options: shape.options, verify: () => expectResult(shape.result) };
  }
  const input = shape.input && ctx.buffer(shape.input);
  const wantsNew = (ctx.isChecked ? output : call.output) === "new" && ctx.takesArrays;
  const target = wantsNew ? undefined : ctx.target(call.type, shape.result.length);
  return {
    args: [input?.data, target?.data ?? call.type],
    options: shape.options,
    verify(returned: unknown) {
      expect(target ? returned === target.data : returned instanceof call.type, "a wrong result");
      expectElements(returned, shape.result);
      target?.expect(shape.result);
      input?.expect(undefined, "the input");
    },
  };
}

function prepareWithInto(ctx: Context, { type }: Call, output: string, shape: Shape) {
  const { input: values, result, slot, counts } = shape;
  let input, into, data;
  if (result && output === "in place" && slot !== undefined) {
    const initial = blank(type, result.length);
    initial.set(values, slot);
    into = ctx.buffer(initial);
    data = into.data.subarray(slot, slot + values.length);
  } else if (output === "in place" && result?.length === values.length) {
    into = ctx.buffer(values);
    data = into.data;
  } else if (result && output === "overlapping") {
    const both = ctx.overlapping(values, result.length);
    into = { data: both.into, expect: both.expectResult };
    data = both.data;
  } else {
    input = ctx.buffer(values);
    into = result && output !== "new" ? ctx.target(type, result.length) : undefined;
    data = input.data;
  }
  return {
    args: [data, ...shape.args ?? []],
    options: { ...shape.options, ...into && { into: into.data } },
    verify(returned) {
      input?.expect(undefined, "the input");
      if (!result) return expectEqual(returned, undefined);
      if (counts) expectEqual(returned.counts, counts);
      const output = counts ? returned.data : returned;
      if (into) {
        expect(output === into.data, "the result is not `into`");
        return into.expect(result);
      }
      expect(output !== data, "the result is the input itself");
      expectEqual([output instanceof Memory, output.kind], [data instanceof Memory, data.kind]);
      expectElements(output, result);
      output.free?.();
    },
  };
}

/** Makes the call. `outcome` is its result or its request; `verify` takes the result. */
export function startCall(ctx: Context, comm: Communicator, call: Call) {
  const choices = { mixed: OUTPUTS, any: [...OUTPUTS, "overlapping"] }[call.output];
  const output = choices ? ctx.own.pick(choices) : call.output;
  const shapeOf = REDUCTIONS.includes(call.name) ? reductionShape : movementShape;
  const prepare = call.name.startsWith("scatter") ? prepareScatter : prepareWithInto;
  const { args, options, verify } = call.name === "bcast"
    ? prepareBcast(ctx, comm, call)
    : prepare(ctx, call, output, shapeOf(ctx, comm, call));
  // Leaving out what is the default tests the default.
  if (options.root === 0 && ctx.own.chance()) delete options.root;
  if (Object.keys(options).length > 0 || ctx.own.chance()) args.push(options);
  return { outcome: comm[call.nonblocking ? `i${call.name}` : call.name](...args), verify };
}

/** Makes a call with the given properties, and checks everything about its result. */
export async function checkCall(ctx: Context, comm: Communicator, given: Partial<Call>) {
  const call = planCall(ctx, comm, given);
  await labelled(call, async () => {
    const { outcome, verify } = startCall(ctx, comm, call);
    verify(!call.nonblocking ? outcome : ctx.own.chance(0.1) ? await outcome : outcome.wait());
  });
  ctx.release();
}
