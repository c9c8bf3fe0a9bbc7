import type { Abi } from "./abis.ts";

/**
 * The functions of libmpi that are used, under one ABI.
 *
 * Every signature stays on V8's fast path, where an int or a pointer costs nothing and a buffer
 * 19 ns. So only arrays are buffers; results come back through pointers that are made once.
 */
export function symbolsFor(abi: Abi) {
  // To TypeScript a handle is always an opaque pointer, though MPICH's is an int.
  const handle = abi.handleType as "pointer";
  const comm = handle, type = handle, op = handle, info = handle, win = handle;
  const int = "i32", array = "buffer", out = "pointer";
  const request = out, message = out, status = out;

  const block = [array, int, type] as const;
  const blocks = [array, /* counts */ array, /* displacements */ array, type] as const;
  const envelope = [/* rank */ int, /* tag */ int, comm] as const;
  const reduction = [array, array, int, type, op] as const;
  const root = int;

  const bcast = [...block, root, comm] as const;
  const rooted = [...block, ...block, root, comm] as const;
  const everyone = [...block, ...block, comm] as const;
  const gatherv = [...block, ...blocks, root, comm] as const;
  const scatterv = [...blocks, ...block, root, comm] as const;
  const allgatherv = [...block, ...blocks, comm] as const;
  const alltoallv = [...blocks, ...blocks, comm] as const;
  const reduceScatter = [array, array, /* counts */ array, type, op, comm] as const;
  const largeGatherv = [array, "i64", type, ...blocks, root, comm] as const;
  const largeScatterv = [...blocks, array, "i64", type, root, comm] as const;

  // The target of an access: a rank, a displacement, a count and a type.
  const target = [int, "i64", int, type] as const;
  const allocation = [/* bytes */ "i64", /* unit */ int, info, comm, /* base */ out, out] as const;

  return {
    MPI_Init_thread: takes(out, out, /* required */ int, /* provided */ out),
    MPI_Initialized: takes(out),
    MPI_Finalize: takes(),
    MPI_Abort: takes(comm, /* exit code */ int),
    MPI_Error_class: takes(int, out),
    MPI_Error_string: takes(int, array, /* length */ out),
    MPI_Get_processor_name: takes(array, /* length */ out),
    MPIX_Query_cuda_support: mayTake(),

    MPI_Session_init: mayTake(info, /* error handler */ handle, out),
    MPI_Session_finalize: mayTake(out),
    MPI_Publish_name: takes(/* service */ array, info, /* port */ array),
    MPI_Lookup_name: takes(/* service */ array, info, /* port */ array),

    MPI_Comm_group: takes(comm, out),
    MPI_Group_translate_ranks: takes(handle, int, array, handle, array),
    MPI_Group_incl: takes(handle, int, array, out),
    MPI_Group_free: takes(out),
    MPI_Comm_rank: takes(comm, out),
    MPI_Comm_size: takes(comm, out),
    MPI_Comm_idup: takes(comm, out, request),
    MPI_Comm_dup_with_info: takes(comm, info, out),
    MPI_Comm_split: takes(comm, /* color */ int, /* key */ int, out),
    MPI_Comm_split_type: takes(comm, /* type */ int, /* key */ int, info, out),
    MPI_Comm_create_group: takes(comm, /* group */ handle, /* tag */ int, out),
    MPI_Comm_free: takes(out),
    MPI_Comm_get_attr: takes(comm, /* key */ int, /* int** */ out, /* found */ out),
    MPI_Comm_get_info: takes(comm, out),
    MPI_Comm_set_info: takes(comm, info),
    MPI_Comm_set_errhandler: takes(comm, handle),
    MPI_Info_create: takes(out),
    MPI_Info_set: takes(info, /* key */ array, /* value */ array),
    MPI_Info_get: takes(info, /* key */ array, /* room */ int, /* value */ array, /* found */ out),
    MPI_Info_free: takes(out),

    MPI_Type_contiguous: takes(int, type, out),
    MPI_Type_create_struct: takes(int, /* lengths */ array, /* offsets */ array, array, out),
    MPI_Type_create_hindexed: takes(int, /* lengths */ array, /* offsets */ array, type, out),
    MPI_Type_commit: takes(out),
    MPI_Type_free: takes(out),

    MPI_Send: takes(...block, ...envelope),
    MPI_Isend: takes(...block, ...envelope, request),
    MPI_Issend: takes(...block, ...envelope, request),
    MPI_Irecv: takes(...block, ...envelope, request),
    MPI_Iprobe: takes(...envelope, /* found */ out, status),
    MPI_Mprobe: takes(...envelope, message, status),
    MPI_Improbe: takes(...envelope, /* found */ out, message, status),
    MPI_Mrecv: takes(...block, message, status),
    MPI_Imrecv: takes(...block, message, request),
    MPI_Test: takes(request, /* done */ out, status),
    MPI_Wait: takes(request, status),
    MPI_Testsome: takes(int, /* requests */ out, /* count */ out, /* indices */ out, status),
    MPI_Request_free: takes(request),
    MPI_Cancel: takes(request),
    MPI_Test_cancelled: takes(status, out),
    MPI_Get_count: takes(status, type, out),
    MPI_Get_elements_x: takes(status, type, /* MPI_Count* */ out),

    MPI_Barrier: takes(comm),
    MPI_Ibarrier: takes(comm, request),
    MPI_Bcast: takes(...bcast),
    MPI_Ibcast: takes(...bcast, request),
    MPI_Reduce_local: takes(...reduction),
    MPI_Reduce: takes(...reduction, root, comm),
    MPI_Ireduce: takes(...reduction, root, comm, request),
    MPI_Allreduce: takes(...reduction, comm),
    MPI_Iallreduce: takes(...reduction, comm, request),
    MPI_Scan: takes(...reduction, comm),
    MPI_Iscan: takes(...reduction, comm, request),
    MPI_Exscan: takes(...reduction, comm),
    MPI_Iexscan: takes(...reduction, comm, request),
    MPI_Reduce_scatter: takes(...reduceScatter),
    MPI_Ireduce_scatter: takes(...reduceScatter, request),
    MPI_Gather: takes(...rooted),
    MPI_Igather: takes(...rooted, request),
    MPI_Scatter: takes(...rooted),
    MPI_Iscatter: takes(...rooted, request),
    MPI_Allgather: takes(...everyone),
    MPI_Iallgather: takes(...everyone, request),
    MPI_Alltoall: takes(...everyone),
    MPI_Ialltoall: takes(...everyone, request),
    MPI_Gatherv: takes(...gatherv),
    MPI_Igatherv: takes(...gatherv, request),
    MPI_Scatterv: takes(...scatterv),
    MPI_Iscatterv: takes(...scatterv, request),
    MPI_Allgatherv: takes(...allgatherv),
    MPI_Iallgatherv: takes(...allgatherv, request),
    MPI_Alltoallv: takes(...alltoallv),
    MPI_Ialltoallv: takes(...alltoallv, request),
    MPI_Alltoallw: takes(array, array, array, array, array, array, array, array, comm),

    MPI_Win_allocate: takes(...allocation),
    MPI_Win_allocate_shared: takes(...allocation),
    MPI_Win_shared_query: takes(win, int, /* bytes */ out, /* unit */ out, /* base */ out),
    MPI_Win_get_attr: takes(win, /* key */ int, /* int** */ out, /* found */ out),
    MPI_Win_set_errhandler: takes(win, handle),
    MPI_Win_free: takes(out),
    MPI_Win_lock_all: takes(/* assertion */ int, win),
    MPI_Win_unlock_all: takes(win),
    MPI_Win_flush: takes(int, win),
    MPI_Win_flush_all: takes(win),
    MPI_Win_flush_local: takes(int, win),
    MPI_Win_sync: takes(win),
    MPI_Put: takes(...block, ...target, win),
    MPI_Get: takes(...block, ...target, win),
    MPI_Rget: takes(...block, ...target, win, request),
    MPI_Accumulate: takes(...block, ...target, op, win),
    MPI_Fetch_and_op: takes(/* value */ out, /* result */ out, type, int, "i64", op, win),
    MPI_Compare_and_swap: takes(/* value */ out, /* expected */ out, out, type, int, "i64", win),

    // The same functions, for data that is copied to or from a known place.
    recvToPointer: { ...takes(out, int, type, ...envelope, status), name: "MPI_Recv" },
    irecvToPointer: { ...takes(out, int, type, ...envelope, request), name: "MPI_Irecv" },
    mrecvToPointer: { ...takes(out, int, type, message, status), name: "MPI_Mrecv" },
    isendFromPointer: { ...takes(out, int, type, ...envelope, request), name: "MPI_Isend" },

    // The large-count calls of MPI 4, whose counts and displacements have 64 bits.
    MPI_Gatherv_c: mayTake(...largeGatherv),
    MPI_Igatherv_c: mayTake(...largeGatherv, request),
    MPI_Scatterv_c: mayTake(...largeScatterv),
    MPI_Iscatterv_c: mayTake(...largeScatterv, request),
    MPI_Alltoallv_c: mayTake(...alltoallv),
    MPI_Ialltoallv_c: mayTake(...alltoallv, request),
  } as const satisfies Deno.ForeignLibraryInterface;
}

/** The functions that may be called before MPI starts and have no handle in their signature. */
export const IDENTIFYING_SYMBOLS = {
  MPI_Get_library_version: takes("buffer", /* length */ "buffer"),
  MPI_Abi_get_version: mayTake(/* major */ "buffer", /* minor */ "buffer"),
} as const satisfies Deno.ForeignLibraryInterface;

function takes<const P extends readonly Deno.NativeType[]>(...parameters: P) {
  return { parameters, result: "i32" } as const;
}

function mayTake<const P extends readonly Deno.NativeType[]>(...parameters: P) {
  return { parameters, result: "i32", optional: true } as const;
}
