// One window of libmpi. All ranks hold it in one passive epoch, from its making to its end.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { ASSERTED_KEY } from "../../../core/memory_kinds.ts";
import { MpiError } from "../../../core/errors.ts";
import type { MemoryPolicy } from "../../../cuda/policy.ts";
import { rankState } from "../../../runtime/rank_state.ts";
import { answer, attributeValue, check, libmpi, made, MPI, mpi, Slot } from "../library.ts";
import { freeInfo, infoAsserting } from "../library_comm.ts";

const ACTION = "make a window";

export class Allocation {
  readonly handle: Handle;
  /** Where this rank's part starts. */
  readonly address: bigint;

  /** Collective. Displacements count `unit` bytes. */
  constructor(comm: Handle, bytes: number, unit: number, isShared: boolean, policy?: MemoryPolicy) {
    const info = infoAsserting(policy?.info.get(ASSERTED_KEY)), base = new Slot(2);
    const allocate = isShared ? mpi.MPI_Win_allocate_shared : mpi.MPI_Win_allocate;
    const code = allocate(BigInt(bytes), unit, info, comm, base.pointer, made.pointer);
    this.handle = made.handle;
    this.address = base.address;
    freeInfo(info);
    check(code, ACTION);
    check(mpi.MPI_Win_set_errhandler(this.handle, MPI.ERRORS_RETURN), ACTION);
    check(mpi.MPI_Win_get_attr(this.handle, MPI.WIN_MODEL, made.pointer, answer.pointer), ACTION);
    if (answer.ints[0] !== 0 && attributeValue() !== MPI.WIN_UNIFIED) {
      throw new MpiError(
        "UNSUPPORTED",
        `Cannot ${ACTION}: ${libmpi.version} keeps a separate public copy of it; use a library with the unified memory model`,
        { rank: rankState.rank },
      );
    }
    // No rank takes one of libmpi's exclusive locks, so it need not check for them.
    check(mpi.MPI_Win_lock_all(MPI.MODE_NOCHECK, this.handle), ACTION);
  }

  /** Where another rank's part starts in this process, in a shared window. */
  addressOf(rank: number): bigint {
    const bytes = new Slot(2), base = new Slot(2), { handle } = this;
    check(
      mpi.MPI_Win_shared_query(handle, rank, bytes.pointer, answer.pointer, base.pointer),
      ACTION,
    );
    return base.address;
  }

  /** Collective. */
  free(): void {
    check(mpi.MPI_Win_unlock_all(this.handle), "close a window");
    made.handle = this.handle;
    check(mpi.MPI_Win_free(made.pointer), "close a window");
  }
}
