import type { Communicator } from "../../../mod.ts";
import { expect, expectEqual } from "../../conformance/expect.ts";
import { Random } from "../../support/random.ts";

const x = new Float32Array(2);

export default function everyCall(comm: Communicator) {
  comm.allreduce([x, x], "sum");
  comm.exchange({ x }, [0, 0]);
  comm.sort({ x }, "x");
  comm.objects.groupBy([1], String);
  comm.objects.reduceBy([[1, 1]], Math.max);
  comm.objects.sort([1], (a, b) => a - b);
}

export function manyRows(comm: Communicator) {
  const rows = 150_000, random = new Random(1);
  const styles = [() => random.float() - 0.3, () => random.logInt(1e9), () => random.int(0, 2)];
  for (const [turn, keyOf] of styles.entries()) {
    const key = Float64Array.from({ length: rows }, keyOf),
      id = new Int32Array(rows).map((_, i) => i);
    const cut = turn === 1 ? 0 : 60_000, [begin, end] = comm.rank ? [cut, rows] : [0, cut];
    const sorted = comm.sort({ key: key.slice(begin, end), id: id.slice(begin, end) }, "key");
    expect(Math.abs(sorted.id.length / rows - 0.5) < 0.05, `a share of ${sorted.id.length} rows`);
    expectEqual(comm.allgatherv(sorted.id).data, id.sort((a, b) => key[a] - key[b]));
    expectEqual(comm.allgatherv(sorted.key).data, key.sort());
  }
}

export function resizable(comm: Communicator) {
  const make = () => new Float64Array(new ArrayBuffer(80_000, { maxByteLength: 80_000 })).fill(1);
  const [data, into] = [[make(), x], [make(), x]];
  const request = comm.iallreduce(data, "sum", { into });
  data[0].buffer.resize(0);
  expect(request.wait()[0].every((sum) => sum === 2));
}

export const otherNames = (comm: Communicator) =>
  comm.allreduce(comm.rank ? { x } : { y: x }, "sum");

export function otherOrder(comm: Communicator) {
  const list = [new Int32Array(1), new Int32Array(2)];
  comm.bcast(comm.rank ? list.reverse() : list);
}

export const otherNumbers = (comm: Communicator) => comm.allreduce({ [`n${comm.rank}`]: 1 }, "sum");

export const sumForAvg = (comm: Communicator) => comm.allreduce(1, comm.rank ? "sum" : "avg");

export const sortForExchange = (comm: Communicator) =>
  comm.rank ? comm.sort({ x }, "x") : comm.exchange({ x }, [0, 0]);

export const groupByForReduceBy = ({ rank, objects }: Communicator) =>
  rank ? objects.reduceBy([], Math.max) : objects.groupBy([], String);

export const stuckInSort = (comm: Communicator) =>
  comm.rank ? comm.recv(x) : comm.objects.sort([1], (a, b) => a - b);

/** The job must stop even though the error is caught, since the other rank is in the call. */
export function lateFunction(comm: Communicator) {
  const items = Array.from({ length: 1000 }, (_, i) => i < 990 || comm.rank ? i : () => {});
  try {
    comm.objects.groupBy(items.entries(), ([index]) => index);
  } catch { /* See above. */ }
}
