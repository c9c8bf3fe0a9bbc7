// Regions and neighbours on two ranks: `regions.ts RANKS MODE BATCH_MS CELL...`, as calls.ts.
// regions.c does the same with MPI's datatypes and topologies. MODE `by-hand` packs with loops instead.
//
//   column:BYTES     every 16th Float32 of an array, by sendrecv
//   neighbours:BYTES an alltoall of such blocks with both neighbours on a ring
//   halo-3d:BYTES    the six faces, of that size, of a periodic cube of Float64
//   transpose:BYTES  a square Float64 matrix in slabs of rows, with blocks of that size
//   exactSum:BYTES   against a plain loop and an allreduce; it has no twin in C
import { type Communicator, launch, MpiRequest, Region } from "../../../mod.ts";
import { showEveryType } from "./cells.ts";
import { report, timeCompiled, type TimedCell } from "./passes.ts";
import { repeated } from "./timing.ts";

interface Case {
  withRegions(): unknown;
  byHand(): unknown;
  /** Whether the calls so far have left the right result. */
  isRight(): boolean;
}

const COLUMN_STRIDE = 16;

function column(comm: Communicator, bytes: number): Case {
  const rows = bytes / 4, peer = comm.rank ^ 1, from = { source: peer };
  const input = new Float32Array(rows * COLUMN_STRIDE).map((_, i) => i + comm.rank);
  const output = new Float32Array(input.length),
    layout = { count: [rows], strides: [COLUMN_STRIDE] };
  const [data, target] = [Region.strided(input, layout), Region.strided(output, layout)];
  const [outgoing, incoming] = [new Float32Array(rows), new Float32Array(rows)];
  return {
    withRegions: () => comm.sendrecv(data, peer, target, from),
    byHand() {
      for (let i = 0; i < rows; i++) outgoing[i] = input[i * COLUMN_STRIDE]!;
      comm.sendrecv(outgoing, peer, incoming, from);
      for (let i = 0; i < rows; i++) output[i * COLUMN_STRIDE] = incoming[i]!;
    },
    isRight: () => output.every((value, i) => value === (i % COLUMN_STRIDE ? 0 : i + peer)),
  };
}

function neighbours(comm: Communicator, bytes: number): Case {
  const block = bytes / 8, peer = comm.rank ^ 1;
  const graph = comm.graph({ dests: [peer, peer], sources: [peer, peer] });
  const input = new Float64Array(2 * block).map((_, i) => i + comm.rank),
    into = new Float64Array(2 * block);
  const run = () => graph.alltoall(input, { into });
  return {
    withRegions: run,
    byHand: run,
    isRight: () => into.every((value, i) => value === i + peer),
  };
}

function halo3d(comm: Communicator, bytes: number): Case {
  const n = Math.sqrt(bytes / 8), side = n + 2, plane = side * side, peer = comm.rank ^ 1;
  const halo = comm.cartesian([2, 1, 1], { periodic: [true, true, true] }).halo({
    shape: [side, side, side],
  });
  const cells = new Float64Array(side * plane).map((_, i) => 2 * i + comm.rank);
  const faces = Array.from({ length: 4 }, () => new Float64Array(n * n));
  function pack(face: Float64Array, at: number) {
    for (let i = 1, k = 0; i <= n; i++) {
      for (let j = 1; j <= n; j++) face[k++] = cells[at + i * side + j]!;
    }
    return face;
  }
  function unpack(face: Float64Array, at: number) {
    for (let i = 1, k = 0; i <= n; i++) {
      for (let j = 1; j <= n; j++) cells[at + i * side + j] = face[k++]!;
    }
  }
  function wrap(across: number, inner: number) {
    for (let i = 1; i <= n; i++) {
      for (let j = 1, at = i * plane + inner; j <= n; j++, at += inner) {
        cells[at] = cells[at + n * across]!;
        cells[at + (n + 1) * across] = cells[at + across]!;
      }
    }
  }
  const middle = plane + side + 1;
  return {
    withRegions: () => halo.exchange(cells),
    byHand() {
      const requests = [
        comm.irecv(faces[0]!, { source: peer }),
        comm.irecv(faces[1]!, { source: peer }),
        comm.isend(pack(faces[2]!, plane), peer),
        comm.isend(pack(faces[3]!, n * plane), peer),
      ];
      wrap(side, 1);
      wrap(1, side);
      MpiRequest.waitAll(requests);
      unpack(faces[0]!, (n + 1) * plane);
      unpack(faces[1]!, 0);
    },
    isRight: () =>
      [plane, side, 1].every((across) => {
        const owner = across === plane ? peer : comm.rank;
        return cells[middle + n * across] === 2 * middle + owner &&
          cells[middle - across] === 2 * (middle + (n - 1) * across) + owner;
      }),
  };
}

function transpose(comm: Communicator, bytes: number): Case {
  const n = Math.sqrt(bytes / 8), columns = 2 * n, first = comm.rank * n;
  const input = new Float64Array(n * columns).map((_, i) => first * columns + i),
    output = new Float64Array(input.length);
  const blocks = (base: Float64Array, strides: number[]) =>
    [0, n].map((offset) => Region.strided(base, { offset, count: [n, n], strides }));
  const [sends, targets] = [blocks(input, [1, columns]), blocks(output, [columns, 1])];
  const [outgoing, into] = [new Float64Array(input.length), new Float64Array(input.length)];
  return {
    withRegions: () => comm.alltoallw(sends, targets),
    byHand() {
      for (let j = 0, k = 0; j < columns; j++) {
        for (let i = 0; i < n; i++) outgoing[k++] = input[i * columns + j]!;
      }
      comm.alltoall(outgoing, { into });
      for (let offset = 0, k = 0; offset < columns; offset += n) {
        for (let i = 0; i < n; i++) {
          for (let j = 0; j < n; j++) output[i * columns + offset + j] = into[k++]!;
        }
      }
    },
    isRight: () =>
      output.every((value, i) => value === i % columns * columns + first + Math.floor(i / columns)),
  };
}

function exactSum(comm: Communicator, bytes: number): Case {
  const terms = new Float64Array(bytes / 8).map((_, i) => 1 / (i + 1));
  const expected = comm.size * (Math.log(terms.length) + 0.5772157);
  let total = 0;
  return {
    withRegions: () => total = comm.exactSum(terms),
    byHand() {
      let sum = 0;
      for (let i = 0; i < terms.length; i++) sum += terms[i]!;
      total = comm.allreduce(sum, "sum");
    },
    isRight: () => Math.abs(total - expected) < 1e-3,
  };
}

const CASES = { column, neighbours, "halo-3d": halo3d, transpose, exactSum };

export default async function main(
  comm: Communicator,
  mode: string,
  batchMs: number,
  names: string[],
) {
  const cells = names.map((name): TimedCell => {
    const [kind = "", bytes] = name.split(":");
    if (!Object.hasOwn(CASES, kind)) {
      throw new TypeError(`Cannot time ${name}: no such kind of call`);
    }
    const { withRegions, byHand, isRight } = CASES[kind as keyof typeof CASES](comm, Number(bytes));
    return { name, loop: repeated(mode === "by-hand" ? byHand : withRegions), isRight };
  });
  showEveryType(comm);
  const warmUp = { ms: 10 * batchMs, longestCallMicroseconds: Infinity };
  return report(comm, cells, await timeCompiled(comm, cells, batchMs, warmUp));
}

if (import.meta.main) {
  const [ranks, mode, batchMs, ...names] = Deno.args;
  await launch(import.meta.url, { ranks: Number(ranks), args: [mode, Number(batchMs), names] });
}
