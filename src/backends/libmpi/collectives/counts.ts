// The round that tells ranks the counts which their caller left out.

import { totalOf } from "../../../core/counts.ts";
import { FLOAT64 } from "../../../core/element_types.ts";
import * as op from "../../../calls/operations.ts";
import type { Steps } from "../../../runtime/steps.ts";
import { check, handleArray, MPI, mpi } from "../library.ts";
import { blocking, type LibraryComm } from "../library_comm.ts";
import { Call, cutOf } from "../../../calls/call.ts";
import { runFixed, startFixed } from "./fixed.ts";
import type { Passage } from "./passage.ts";

export function lacksCounts({ operation, output, recvCounts }: Call): boolean {
  return operation.varies && (operation.givesCounts ? recvCounts : output) === undefined;
}

/** Beside ranks in C, a gatherv needs its counts at the root alone, as it does there. */
export function isExcused(call: Call, channel: LibraryComm): boolean {
  return call.operation === op.GATHERV && channel.rank !== call.root && channel.hasStrangers();
}

/** Sets `recvCounts` and `output`, on the ranks that receive. */
export function* exchangeCounts(passage: Passage): Steps {
  const { call, channel: { rank, size } } = passage;
  if (!call.operation.givesCounts) {
    const [count] = yield* exchange(passage, op.SCATTER, cutOf(call, size), 1);
    call.makeOutput(count!);
    return;
  }
  const ours = [call.input!.length];
  let counts: number[];
  if (call.operation === op.ALLTOALLV) {
    counts = yield* exchange(passage, op.ALLTOALL, call.sendCounts!, size);
  } else if (call.operation === op.ALLGATHERV) {
    counts = yield* exchange(passage, op.ALLGATHER, ours, size);
  } else {
    counts = passage.blocking ? tellRoot(passage) : yield* exchange(passage, op.GATHER, ours, size);
    if (rank !== call.root) return;
  }
  call.recvCounts = counts;
  if (!call.output) call.makeOutput(totalOf(counts));
}

function* exchange(
  passage: Passage,
  operation: op.Operation,
  ours: readonly number[],
  expected: number,
): Steps<number[]> {
  const input = Float64Array.from(ours), output = new Float64Array(expected);
  const round = new Call(operation, passage.blocking, FLOAT64, passage.call.root);
  round.word = passage.call.word;
  round.output = output;
  const code = (passage.blocking ? runFixed : startFixed)(round, passage.channel, 1, input);
  yield passage.taskFor(code, input, output);
  return Array.from(output);
}

/**
 * Gathers gatherv's counts. A rank cannot see that only the root was given `recvCounts`, as is the
 * habit in C. So the counts go by MPI_Alltoallw, which nothing else uses: a root that has no need
 * of them leaves them unread, and a later call knows them by their index and reads on.
 */
function tellRoot({ call, serial: index, channel: { comm, rank, size } }: Passage): number[] {
  const ours = Float64Array.of(index, call.input!.length), all = new Float64Array(2 * size);
  const sends = new Int32Array(size),
    receives = new Int32Array(size).fill(rank === call.root ? 2 : 0);
  const starts = new Int32Array(size), offsets = starts.map((_, peer) => peer * ours.byteLength);
  const types = handleArray(new Array(size).fill(MPI.DOUBLE));
  sends[call.root] = 2;
  do {
    blocking.enter(call.word, call.length);
    const code = mpi.MPI_Alltoallw(ours, sends, starts, types, all, receives, offsets, types, comm);
    blocking.leave();
    check(code, "gather the counts of gatherv");
    sends[call.root] = 0;
    for (let peer = 0; peer < size; peer++) if (all[2 * peer] === index) receives[peer] = 0;
  } while (receives.includes(2));
  return Array.from(starts, (_, peer) => all[2 * peer + 1]!);
}
