// Making a window under libmpi: one of its windows for the elements, and one for the locks.

import process from "node:process";
import type { Handle } from "../../../../ffi/mpi/library.ts";
import { viewAt } from "../../../../ffi/mpi/memory.ts";
import { ALLOC_SHARED, ALLOC_WINDOW } from "../../../calls/operations.ts";
import { NONE, packWord } from "../../../calls/signature.ts";
import { rowWords, type WindowMemory, type WindowShape } from "../../../calls/window_memory.ts";
import { offsetsOf, totalOf } from "../../../core/counts.ts";
import { UINT8 } from "../../../core/element_types.ts";
import { MpiError } from "../../../core/errors.ts";
import { adviseWindow } from "../../../memory/window_buffers.ts";
import { machineBytes } from "../../../memory/system_limits.ts";
import { failJob } from "../../../runtime/job.ts";
import { rankState } from "../../../runtime/rank_state.ts";
import { check, isOpenMpi, job, libmpi, made, MPI, mpi, placeIn } from "../library.ts";
import { blocking, freeComm, type LibraryComm } from "../library_comm.ts";
import { Allocation } from "./allocation.ts";
import { reclaimWindows, unfreed } from "./reclaim.ts";
import { LibraryWindow } from "./window.ts";

/** Some libraries misplace the parts of one host unless each is a whole number of cache lines. */
const padded = (bytes: number) => Math.ceil(bytes / 64) * 64;

let windowsMade = 0;

/** Makes calls of libmpi that the other ranks cannot finish without this one. */
function together<T>({ isShared }: WindowShape, calls: () => T): T {
  blocking.enter(packWord(isShared ? ALLOC_SHARED : ALLOC_WINDOW, true, UINT8, NONE, NONE));
  try {
    return calls();
  } catch (error) {
    throw failJob(error);
  } finally {
    blocking.leave();
  }
}

/** Collective. How many of the ranks share memory with this one, and the bytes that they ask for. */
function onThisHost({ comm, rank }: LibraryComm, { lengths, type }: WindowShape) {
  if (job.isOneHost) return { ranks: lengths.length, bytes: totalOf(lengths) * type.bytes };
  const { COMM_TYPE_SHARED, INFO_NULL } = MPI, bytes = new Float64Array(1);
  check(mpi.MPI_Comm_split_type(comm, COMM_TYPE_SHARED, 0, INFO_NULL, made.pointer), "find hosts");
  const host = made.handle, ranks = placeIn(host).size;
  const own = Float64Array.of(lengths[rank]! * type.bytes);
  check(mpi.MPI_Allreduce(own, bytes, 1, MPI.DOUBLE, MPI.SUM, host), "find hosts");
  freeComm(host);
  return { ranks, bytes: bytes[0]! };
}

/** The bytes that the ranks of a host can share. Open MPI looks at its own file system. */
function roomFor(ranks: number): number {
  const { state } = Deno.permissions.querySync({ name: "sys", kind: "statfs" });
  const mayRead = Deno.permissions.querySync({ name: "read" }).state === "granted";
  if (ranks === 1 || isOpenMpi() || state !== "granted" || !mayRead) return machineBytes();
  try {
    const { bavail, bsize } = process.getBuiltinModule("node:fs").statfsSync("/dev/shm");
    return Math.min(machineBytes(), bavail * bsize);
  } catch {
    return machineBytes();
  }
}

/** Collective. MPICH crashes if it runs out of communicators inside a window, but not in a `dup`. */
function hasSpareComms(comm: Handle): boolean {
  const spares: Handle[] = [];
  while (spares.length < 3 && mpi.MPI_Comm_dup_with_info(comm, MPI.INFO_NULL, made.pointer) === 0) {
    spares.push(made.handle);
  }
  spares.forEach(freeComm);
  return spares.length === 3;
}

/** Collective. */
export function openMpiWindow(channel: LibraryComm, shape: WindowShape): WindowMemory | undefined {
  const { comm, rank, size } = channel, { type, lengths, isShared, policy, exchange } = shape;
  reclaimWindows(exchange);
  if (!isOpenMpi() && !together(shape, () => hasSpareComms(comm))) {
    throw new MpiError(
      "OUT_OF_MEMORY",
      `Cannot make a window: ${libmpi.version} has run out of communicators, of which each of the ${unfreed.size} open windows takes three; close some`,
      { rank: rankState.rank },
    );
  }
  const host = together(shape, () => onThisHost(channel, shape));
  if (isShared && host.ranks < size) {
    throw new MpiError(
      "UNSUPPORTED",
      `Cannot allocShared: only ${host.ranks} of the ${size} ranks can share memory with this one; call it on comm.splitShared(), or use allocWindow`,
      { rank: rankState.rank },
    );
  }
  // A library maps what it is asked for, and the process is killed when the pages are touched.
  if (exchange(Float64Array.of(+(host.bytes > roomFor(host.ranks)))).includes(1)) return undefined;

  const bytes = lengths[rank]! * type.bytes, rowBytes = padded(4 * (rowWords(size) + 1));
  const [elements, rows] = together(shape, () =>
    [
      new Allocation(comm, isShared ? bytes : padded(bytes), type.bytes, isShared, policy),
      new Allocation(comm, rowBytes, 4, false),
    ] as const);
  const starts = offsetsOf(lengths), first = lengths.findIndex((length) => length > 0);
  const { buffer } = isShared
    ? viewAt(first < 0 ? 0 : elements.addressOf(first), starts[size]! * type.bytes)
    : viewAt(elements.address, bytes);
  const parts = lengths.map((length, peer) =>
    isShared || peer === rank
      ? new type.array(buffer, isShared ? starts[peer]! * type.bytes : 0, length)
      : undefined
  );
  const array = isShared ? new type.array(buffer, 0, starts[size]!) : undefined;
  const window = new LibraryWindow(rank, type, elements, rows, parts, array);

  adviseWindow(Number(elements.address), bytes);
  viewAt(elements.address, bytes).fill(0);
  viewAt(rows.address, rowBytes).fill(0);
  for (const { handle } of [elements, rows]) mpi.MPI_Win_sync(handle);
  // No rank returns before every part is zeroed.
  unfreed.set(exchange(Float64Array.of(rankState.rank * 2 ** 30 + windowsMade++))[0]!, window);
  return window;
}
