// The collectives whose blocks vary in length, once their counts are known.

import { offsetsOf, totalOf } from "../../../core/counts.ts";
import { copyElements, type TypedArray } from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import * as op from "../../../calls/operations.ts";
import type { Steps } from "../../../runtime/steps.ts";
import type { Task } from "../../../runtime/task.ts";
import { datatypeOf, MAX_COUNT, withCount } from "../datatypes.ts";
import { libmpi, mpi, raw, request } from "../library.ts";
import { hasPrivateTag, PRIVATE_TAG, withPrivateTag } from "../open_mpi.ts";
import { track, Transfer } from "../requests.ts";
import { cutOf } from "../../../calls/call.ts";
import { blockOf } from "../../../calls/basic/peers.ts";
import { operationOf } from "./fixed.ts";
import type { Passage } from "./passage.ts";

/** What a rank sends or receives: one block per peer, end to end. */
interface Side {
  readonly data: TypedArray;
  readonly counts: readonly number[];
}

/** Starts the call. The steps that it returns finish it, and start no other collective. */
export function startVarying(passage: Passage, input: TypedArray | undefined): Iterable<Task> {
  const { call, channel: { rank, size } } = passage, { operation, root } = call;
  if (operation === op.REDUCE_SCATTER || operation === op.ALLGATHERV) {
    return [startEverywhere(passage, input!)];
  }
  const nothing = { data: new call.type.array(0), counts: new Array<number>(size).fill(0) };
  const rootOnly = (data: TypedArray) => ({ data, counts: nothing.counts.with(root, data.length) });
  const send = operation === op.GATHERV
    ? rootOnly(input!)
    : operation === op.ALLTOALLV || rank === root
    ? { data: input!, counts: cutOf(call, size) }
    : nothing;
  const receive = operation === op.SCATTER || operation === op.SCATTERV
    ? rootOnly(call.output!)
    : operation === op.ALLTOALLV || rank === root
    ? { data: call.output!, counts: call.recvCounts! }
    : nothing;

  // Only a rank and its peer know that a block is long, so the others must not have to act on it.
  if (hasPrivateTag() && !mpi.MPI_Alltoallv_c) {
    const longest = Math.floor(MAX_COUNT / size);
    if ([...send.counts, ...receive.counts].some((count) => count > longest)) {
      return startAround(passage, send, receive, longest);
    }
  } else if (Math.max(totalOf(send.counts), totalOf(receive.counts)) > MAX_COUNT) {
    return [startLarge(passage, send, receive)];
  }
  return [startPairwise(passage, send, receive)];
}

function layoutOf(counts: readonly number[]) {
  return [Int32Array.from(counts), Int32Array.from(offsetsOf(counts))] as const;
}

/** Every rank knows every count of these two. */
function startEverywhere(passage: Passage, input: TypedArray): Task {
  const { call, blocking, channel: { comm } } = passage, type = datatypeOf(call.type);
  const [counts, offsets] = layoutOf(call.recvCounts ?? call.sendCounts!),
    from = raw(input),
    to = raw(call.output);
  if (call.operation === op.REDUCE_SCATTER) {
    const args = [from, to, counts, type, operationOf(call.reduction!), comm] as const;
    const code = blocking
      ? mpi.MPI_Reduce_scatter(...args)
      : mpi.MPI_Ireduce_scatter(...args, request.pointer);
    return passage.taskFor(code, args);
  }
  const args = [from, input.length, type, to, counts, offsets, type, comm] as const;
  const code = blocking
    ? mpi.MPI_Allgatherv(...args)
    : mpi.MPI_Iallgatherv(...args, request.pointer);
  return passage.taskFor(code, args);
}

function startPairwise(passage: Passage, send: Side, receive: Side): Task {
  const { call, blocking, channel: { comm } } = passage, { root } = call;
  const type = datatypeOf(call.type), started = request.pointer;
  const out = [raw(send.data), ...layoutOf(send.counts), type] as const;
  const into = [raw(receive.data), ...layoutOf(receive.counts), type] as const;
  let code: number;
  if (call.operation === op.ALLTOALLV) {
    const args = [...out, ...into, comm] as const;
    code = blocking ? mpi.MPI_Alltoallv(...args) : mpi.MPI_Ialltoallv(...args, started);
  } else if (call.operation === op.GATHERV) {
    const args = [out[0], send.counts[root]! | 0, type, ...into, root, comm] as const;
    code = blocking ? mpi.MPI_Gatherv(...args) : mpi.MPI_Igatherv(...args, started);
  } else {
    const args = [...out, into[0], receive.counts[root]! | 0, type, root, comm] as const;
    code = blocking ? mpi.MPI_Scatterv(...args) : mpi.MPI_Iscatterv(...args, started);
  }
  return passage.taskFor(code, out, into);
}

/** The same through the large-count functions, which pair with the plain ones on other ranks. */
function startLarge(passage: Passage, send: Side, receive: Side): Task {
  const { call, blocking, channel: { comm } } = passage, { root } = call;
  if (!mpi.MPI_Alltoallv_c) {
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot move more than ${MAX_COUNT} elements in ${call.describe()}: ${libmpi.version} has no large-count calls; use Open MPI, or MPICH 4 or later`,
    );
  }
  const type = datatypeOf(call.type), started = request.pointer;
  const wide = (numbers: readonly number[]) => BigInt64Array.from(numbers, BigInt);
  const [out, into] = [send, receive].map(({ data, counts }) =>
    [raw(data), wide(counts), wide(offsetsOf(counts)), type] as const
  );
  let code: number;
  if (call.operation === op.ALLTOALLV) {
    const args = [...out!, ...into!, comm] as const;
    code = blocking ? mpi.MPI_Alltoallv_c(...args) : mpi.MPI_Ialltoallv_c!(...args, started);
  } else if (call.operation === op.GATHERV) {
    const args = [out![0], out![1][root]!, type, ...into!, root, comm] as const;
    code = blocking ? mpi.MPI_Gatherv_c!(...args) : mpi.MPI_Igatherv_c!(...args, started);
  } else {
    const args = [...out!, into![0], into![1][root]!, type, root, comm] as const;
    code = blocking ? mpi.MPI_Scatterv_c!(...args) : mpi.MPI_Iscatterv_c!(...args, started);
  }
  return passage.taskFor(code, out, into);
}

/**
 * Without large-count functions: blocks of more than `longest` elements go around the collective,
 * as private messages. The rest are packed together, and then their offsets fit in an int.
 */
function startAround(passage: Passage, send: Side, receive: Side, longest: number): Steps {
  const { call, channel: { comm } } = passage, tasks: Task[] = [];
  const split = ({ data, counts }: Side, start: typeof mpi.MPI_Isend) => {
    const offsets = offsetsOf(counts), kept = counts.map((count) => count > longest ? 0 : count);
    const packed = passage.array(call.type, totalOf(kept)), packedOffsets = offsetsOf(kept);
    const pairs: [block: TypedArray, place: TypedArray][] = [];
    for (const [peer, length] of counts.entries()) {
      const block = blockOf(data, offsets, peer);
      if (length <= longest) pairs.push([block, blockOf(packed, packedOffsets, peer)]);
      else {
        const code = withCount(
          length,
          call.type,
          (count, type) =>
            withPrivateTag(() =>
              start(raw(block), count, type, peer, PRIVATE_TAG, comm, request.pointer)
            ),
        );
        tasks.push(track(code, new Transfer(call, block)));
      }
    }
    return { data: packed, counts: kept, pairs };
  };
  const into = split(receive, mpi.MPI_Irecv), out = split(send, mpi.MPI_Isend);
  for (const [block, place] of out.pairs) copyElements(place, block);
  tasks.push(startPairwise(passage, out, into));
  return (function* () {
    yield* tasks;
    for (const [block, place] of into.pairs) copyElements(block, place);
  })();
}
