import { Buffer } from "node:buffer";
import type { Communicator, TypedArray } from "../../../mod.ts";
import { bytesOf, copyElements, NUMERIC_TYPES } from "../../../src/core/element_types.ts";
import type { Step } from "./timing.ts";

const PERIOD = 251;
const CACHE_LINE = 64;
const SMALL_OBJECT = { id: 12345, name: "particle", position: [1.5, -2.25, 3.125], alive: true };
const DEFAULT_TYPES: Record<string, string> = {
  pingpong: "Float64Array",
  allreduce: "Float32Array",
  bcast: "Int32Array",
};
const FOLDS = { sum: (a: number, b: number) => a + b, min: Math.min, max: Math.max };

export interface Cell {
  step: Step;
  /** Makes one call on known data, and compares every element of its result. */
  isRight(): boolean;
}

/** Takes every element type through the library first, so that V8 cannot assume a single one. */
export function showEveryType(comm: Communicator): void {
  for (let pass = 0; pass < 20; pass++) {
    for (const type of NUMERIC_TYPES) {
      const [data, into] = [new type.array(comm.size), new type.array(comm.size)];
      comm.sendrecv(data, comm.rank ^ 1, into, { source: comm.rank ^ 1 });
      comm.allreduce(data, "sum", { into });
      comm.bcast(data);
      comm.allgather(data.subarray(0, 1), { into });
      comm.alltoall(data, { into });
    }
    comm.objects.allgather([{ pass }, new Map([["key", { text: "value" }]]), new Date(pass)]);
  }
}

/** Holds what was read from the outputs, so that the reading is not optimized away. */
const checksum = new Int32Array(1);

function rewrite(bytes: Uint8Array, call: number): void {
  const value = 0x40 + (call & 7);
  // `fill` is memset, after a fixed cost that C does not pay.
  if (bytes.length > CACHE_LINE) bytes.fill(value);
  else for (let i = 0; i < bytes.length; i++) bytes[i] = value;
}

function consume(bytes: Uint8Array): void {
  let sum = 0;
  for (let i = 0; i < bytes.length; i += CACHE_LINE) sum = (sum + bytes[i]!) | 0;
  checksum[0]! += sum;
}

function pattern(owner: number, index: number): number {
  return (index + 7 * owner) % PERIOD;
}

/** Fills an array with a function of the index whose period is PERIOD. */
function tile(array: TypedArray, valueAt: (index: number) => number): TypedArray {
  const isBig = array instanceof BigInt64Array || array instanceof BigUint64Array;
  for (let i = 0; i < Math.min(PERIOD, array.length); i++) {
    array[i] = isBig ? BigInt(valueAt(i)) : valueAt(i);
  }
  for (let done = PERIOD; done < array.length; done *= 2) array.copyWithin(done, 0, done);
  return array;
}

function makeStep(
  comm: Communicator,
  operation: string,
  op: keyof typeof FOLDS,
  input: TypedArray,
  output: TypedArray,
  rewriting: boolean,
): Step {
  const { rank, size } = comm;
  // With warm buffers, small arrays stay as the program made them: inside V8's heap.
  const inputBytes = rewriting ? bytesOf(input) : undefined;
  const outputBytes = rewriting ? bytesOf(output) : undefined;
  switch (operation) {
    case "pingpong":
      return (call) => {
        for (let turn = 0; turn < 2; turn++) {
          if (turn === rank % 2) {
            if (inputBytes) rewrite(inputBytes, call);
            comm.send(input, rank ^ 1);
          } else {
            comm.recv(output, { source: rank ^ 1, tag: 0 });
            if (outputBytes) consume(outputBytes);
          }
        }
      };
    case "bcast":
      return (call) => {
        const root = call % size;
        if (inputBytes && rank === root) rewrite(inputBytes, call);
        comm.bcast(input, { root });
        if (inputBytes && rank !== root) consume(inputBytes);
      };
    case "allreduce":
      return (call) => {
        if (inputBytes) rewrite(inputBytes, call);
        comm.allreduce(input, op, { into: output });
        if (outputBytes) consume(outputBytes);
      };
    case "allgather":
      return (call) => {
        if (inputBytes) rewrite(inputBytes, call);
        comm.allgather(input, { into: output });
        if (outputBytes) consume(outputBytes);
      };
    case "alltoall":
      return (call) => {
        if (inputBytes) rewrite(inputBytes, call);
        comm.alltoall(input, { into: output });
        if (outputBytes) consume(outputBytes);
      };
    case "barrier":
      return () => comm.barrier();
  }
  throw new TypeError(`Cannot time ${operation}: there is no such operation`);
}

function objectsCell(comm: Communicator): Cell {
  const peer = comm.rank ^ 1;
  const step = () => {
    if (comm.rank % 2 === 0) comm.objects.send(SMALL_OBJECT, peer);
    const { data } = comm.objects.recv({ source: peer });
    if (comm.rank % 2 === 1) comm.objects.send(data, peer);
    return data;
  };
  return { step, isRight: () => JSON.stringify(step()) === JSON.stringify(SMALL_OBJECT) };
}

export function makeCell(comm: Communicator, name: string, rewriting: boolean): Cell {
  if (name === "objects") return objectsCell(comm);
  const { rank, size } = comm;
  const [operation = "", bytes = "0", typeName, opName = "sum"] = name.split(":");
  const op = opName as keyof typeof FOLDS;
  const wanted = typeName ?? DEFAULT_TYPES[operation] ?? "Uint8Array";
  const type = NUMERIC_TYPES.find(({ name }) => name === wanted)!;
  const length = Number(bytes) / type.bytes;
  const part = length / size;
  const patterned = (owner: number, length: number, first = 0) =>
    tile(new type.array(length), (i) => pattern(owner, first + i));
  const input = patterned(rank, operation === "allgather" ? part : length);
  const output = new type.array(length);

  function expected(): TypedArray {
    if (operation === "bcast") return patterned(0, length);
    if (operation === "pingpong") return patterned(rank ^ 1, length);
    const result = new type.array(length);
    if (operation === "allreduce") {
      // Read back from an array, the values are those that the element type can hold.
      const periods = Array.from({ length: size }, (_, owner) => patterned(owner, PERIOD));
      return tile(
        result,
        (i) => periods.map((p) => Number(p[i])).reduce((a, b) => FOLDS[op](a, b)),
      );
    }
    const first = operation === "alltoall" ? rank * part : 0;
    for (let owner = 0; owner < size; owner++) {
      copyElements(result, patterned(owner, part, first), owner * part);
    }
    return result;
  }

  return {
    step: makeStep(comm, operation, op, input, output, rewriting),
    isRight() {
      tile(input, (i) => pattern(rank, i));
      bytesOf(output).fill(0xff);
      makeStep(comm, operation, op, input, output, false)(0);
      const result = operation === "bcast" ? input : output;
      return Buffer.compare(bytesOf(result), bytesOf(expected())) === 0;
    },
  };
}
