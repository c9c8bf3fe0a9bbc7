/** The launcher's store, in which our ranks have signed. */
export interface Register {
  /** The launcher's name for the job. */
  readonly job: string;
  /** Hydra's line of PMI-1. Without one, the store is Open MPI's name service. */
  readonly descriptor?: number;
}

/** What the rank's thread is told. */
export interface Handover {
  /** The path of the libmpi that has been started. */
  readonly library: string;
  /** Its index among the ranks on its host, and whether that host is the only one. */
  readonly localRank: number;
  readonly isOneHost: boolean;
  /** How many launches came before this one in the process. */
  readonly serial: number;
  /** Whether calls are checked, and why, for `explain`. */
  readonly reason: string;
  /** If all ranks are ours: two private duplicates of the world, as `handleArray` gives each. */
  readonly duplicates: readonly [frames: Int32Array, data: Int32Array] | undefined;
  /** If some ranks are known not to be ours: where to ask which. */
  readonly register: Register | undefined;
  /** Shared. The rank sets it to 1 when it has made its last call to libmpi. */
  readonly left: Int32Array;
  /** Shared, for a `Blocking`. */
  readonly blocking: Float64Array;
}
