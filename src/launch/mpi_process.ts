// This process as one rank of an MPI job, seen from the thread that launches. MPI starts once and
// is finalized at exit. In between, one launch or pool at a time has it, on a thread of its own.

import { defaultVariable } from "../../ffi/mpi/environment.ts";
import { MpiError } from "../core/errors.ts";
import { PROVIDED_KEY } from "../core/memory_kinds.ts";
import * as lib from "../transport/mpi/library.ts";
import { answer, check, libmpi, MPI, mpi } from "../transport/mpi/library.ts";
import { STOP_SIGNALS } from "./cli_job.ts";
import { describeFailure } from "./failure_report.ts";
import { detectLauncher, type Launcher } from "./mpi_launcher.ts";
import { findLibmpi } from "./mpi_library.ts";
import type { MpiSetup } from "./protocol.ts";

/** Time for the launcher to forward what was printed, before MPI_Abort has it kill the job. */
const FORWARDING_MS = 100;

/** What the process needs of the launch or pool that has MPI. */
export interface Tenant {
  /** Whether its rank is loading or in a call. */
  readonly busy: boolean;
  /** Set once it is closed. */
  readonly ended: unknown;
  /** Tells its rank to end, before it returns. */
  close(): unknown;
}

function strangerError(launcher: Launcher, size: number): MpiError {
  const advice = launcher.name === "Slurm"
    ? "give srun the --mpi option that this library needs (pmix or pmi2), or set $MPI4DENO_LIBMPI to another"
    : "set $MPI4DENO_LIBMPI to the library that belongs to this launcher";
  return new MpiError(
    "MPI",
    `Cannot launch: ${launcher.name} started ${launcher.size} ranks, but ${libmpi.path} (${libmpi.version}) sees ${size}; ${advice}`,
  );
}

export class MpiProcess {
  static #instance: MpiProcess | MpiError | undefined;
  readonly rank: number;
  readonly size: number;
  /** The memory kinds that were requested of the launcher. */
  readonly requestedKinds: string | undefined;
  readonly #host: Pick<MpiSetup, "localRank" | "localSize">;
  #launches = 0;
  /** Settles when the latest launch has been admitted or refused. */
  #queue: Promise<unknown> = Promise.resolve();
  #present: { tenant: Tenant; isPool: boolean; left: Int32Array } | undefined;

  /** Starts MPI, unless it has been started. */
  static get(): MpiProcess {
    MpiProcess.#instance ??= MpiProcess.#start(detectLauncher());
    if (MpiProcess.#instance instanceof MpiError) throw MpiProcess.#instance;
    return MpiProcess.#instance;
  }

  static #start(launcher: Launcher | undefined): MpiProcess | MpiError {
    lib.useLibrary(findLibmpi(launcher));
    mpi.MPI_Initialized(answer.pointer);
    if (answer.ints[0]) {
      return new MpiError(
        "UNSUPPORTED",
        `Cannot launch: another thread or library has started ${libmpi.path}; launch from one thread only, or pass backend: "threads"`,
      );
    }
    // PMIx's default store must be mapped at one address, where V8 now and then has memory already.
    defaultVariable("PMIX_MCA_gds", "hash");
    check(mpi.MPI_Init_thread(null, null, MPI.THREAD_SERIALIZED, answer.pointer), "start MPI");
    for (const comm of [MPI.COMM_WORLD, MPI.COMM_SELF]) {
      check(mpi.MPI_Comm_set_errhandler(comm, MPI.ERRORS_RETURN), "start MPI");
    }
    const process = new MpiProcess(launcher);
    // A library that does not understand its launcher makes each process a world of its own.
    if (process.size === 1 && (launcher?.size ?? 1) > 1) {
      mpi.MPI_Finalize();
      return strangerError(launcher!, process.size);
    }
    addEventListener("unload", () => process.#finish());
    return process;
  }

  private constructor(launcher: Launcher | undefined) {
    ({ rank: this.rank, size: this.size } = lib.placeIn(MPI.COMM_WORLD));
    const { localRank, localSize } = launcher ?? { localRank: 0, localSize: 1 };
    this.#host = { localRank, localSize };
    this.requestedKinds = lib.launcherHint(PROVIDED_KEY);
  }

  /** Waits for earlier launches to end, and then has `start` start a rank. */
  admit<T extends Tenant>(isPool: boolean, start: (setup: MpiSetup) => T): Promise<T> {
    const admitted = this.#queue.then(async () => {
      await this.#vacate();
      const left = new Int32Array(new SharedArrayBuffer(4)), serial = this.#launches++;
      const tenant = start({ library: libmpi.path, ...this.#host, serial, left });
      this.#present = { tenant, isPool, left };
      return tenant;
    });
    this.#queue = admitted.catch(() => {});
    return admitted;
  }

  async #vacate(): Promise<void> {
    if (!this.#present) return;
    const { tenant, isPool, left } = this.#present;
    if (isPool && !tenant.ended) {
      throw new MpiError(
        "UNSUPPORTED",
        "Cannot launch: a pool is open, and this process is one MPI rank; close the pool first",
      );
    }
    while (Atomics.load(left, 0) === 0) await new Promise((resolve) => setTimeout(resolve, 2));
  }

  /** Prints why this rank failed, and ends the whole job. */
  abort(error: MpiError): never {
    // The launcher sends this signal to the ranks that are left, once one has failed.
    if (error.cause === "SIGTERM") return this.#abort(STOP_SIGNALS.get("SIGTERM")!);
    const located = error.rank === undefined ? Object.assign(error, { rank: this.rank }) : error;
    console.error(
      "mpi4deno: %s",
      describeFailure(located, new URL("../../", import.meta.url).href),
    );
    this.#abort(error.exitCode ?? 1);
  }

  #abort(exitCode: number): never {
    lib.nap(FORWARDING_MS);
    mpi.MPI_Abort(MPI.COMM_WORLD, exitCode | 0);
    // MPICH returns from it once the launcher has been told.
    for (;;) lib.nap(1000);
  }

  /** After a failure MPI_Finalize would wait for ever, and without it MPICH may report success. */
  #finish(): void {
    if (Deno.exitCode !== 0) this.#abort(Deno.exitCode);
    const { tenant, left } = this.#present ?? {};
    if (tenant && left && Atomics.load(left, 0) === 0) {
      if (tenant.busy) {
        this.abort(new MpiError("ABORTED", "The process exited while its rank was at work"));
      }
      tenant.close();
      Atomics.wait(left, 0, 0);
    }
    mpi.MPI_Finalize();
  }
}
