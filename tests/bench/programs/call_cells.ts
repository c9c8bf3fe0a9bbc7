// The buffers of each kind of call, and what it must leave in them.
import type { Communicator } from "../../../mod.ts";
import { type Buffers, LOOPS, WINDOW } from "./call_loops.ts";
import type { TimedCell } from "./passes.ts";

interface Movement {
  inputBlocks: number;
  outputBlocks: number;
  /** An element of the output after a call whose root is 0. Left out where a rank gets nothing. */
  expected?: (index: number) => number;
}

/** An element of a rank's input. No two are equal, and their sums are exact. */
const inputAt = (owner: number, index: number) => 2 ** 24 * owner + index;

function sumAt(ranks: number, index: number): number {
  let sum = 0;
  for (let owner = 0; owner < ranks; owner++) sum += inputAt(owner, index);
  return sum;
}

/** A kind moves data as the first word of its name does. */
function movementOf(kind: string, { rank, size }: Communicator, block: number): Movement {
  const moves = (inputBlocks: number, outputBlocks: number, expected?: Movement["expected"]) => (
    { inputBlocks, outputBlocks, expected }
  );
  const fromPeer = (i: number) => inputAt(rank ^ 1, i);
  const total = (i: number) => sumAt(size, i);
  const gathered = (i: number) => inputAt(Math.floor(i / block), i % block);
  const [left, right] = [(rank + size - 1) % size, (rank + 1) % size];
  switch (kind.split("-")[0]) {
    case "barrier":
    case "ibarrier":
      return moves(0, 0);
    case "pingpong":
    case "sendrecv":
      return moves(1, 1, fromPeer);
    case "window":
      return moves(WINDOW, WINDOW, fromPeer);
    case "halo":
      return moves(2, 2, (i) => i < block ? inputAt(left, i + block) : inputAt(right, i - block));
    case "bcast":
      return moves(1, 1, rank === 0 ? undefined : (i) => inputAt(0, i));
    case "reduce":
      return moves(1, 1, rank === 0 ? total : undefined);
    case "allreduce":
    case "iallreduce":
      return moves(1, 1, total);
    case "scan":
      return moves(1, 1, (i) => sumAt(rank + 1, i));
    case "reduceScatter":
      return moves(size, 1, (i) => total(rank * block + i));
    case "gather":
    case "gatherv":
      return moves(1, size, rank === 0 ? gathered : undefined);
    case "scatter":
    case "scatterv":
      return moves(size, 1, (i) => inputAt(0, rank * block + i));
    case "allgather":
    case "allgatherv":
      return moves(1, size, gathered);
    default:
      return moves(size, size, (i) => gathered(i) + rank * block);
  }
}

export function makeCallCell(comm: Communicator, name: string): TimedCell {
  const [named = "", bytes = "0"] = name.split(":");
  const kind = named.replace(/-(timeout|reproducible)$/, "");
  if (named.endsWith("-reproducible")) comm = comm.dup({ info: { mpi4deno_reproducible: "true" } });
  if (!Object.hasOwn(LOOPS, kind)) throw new TypeError(`Cannot time ${name}: no such kind of call`);
  const run = LOOPS[kind as keyof typeof LOOPS];
  const block = Number(bytes) / Float64Array.BYTES_PER_ELEMENT;
  const { inputBlocks, outputBlocks, expected } = movementOf(kind, comm, block);
  const buffers: Buffers = {
    input: new Float64Array(inputBlocks * block).map((_, i) => inputAt(comm.rank, i)),
    output: new Float64Array(outputBlocks * block),
    counts: Array.from({ length: comm.size }, () => block),
  };
  return {
    name,
    loop: (calls) => run(comm, buffers, calls),
    async isRight() {
      buffers.output.fill(-1);
      await run(comm, buffers, 1);
      const { output } = buffers;
      return output.length === outputBlocks * block &&
        output.every((value, i) => value === (expected?.(i) ?? -1));
    },
  };
}
