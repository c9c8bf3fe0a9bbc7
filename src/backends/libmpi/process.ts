// This process as one rank of an MPI job, seen from the thread that launches. MPI starts once and
// is finalized at exit. In between, one launch or pool at a time has it, on a thread of its own.

import { defaultVariable } from "../../../ffi/mpi/environment.ts";
import { MpiError } from "../../core/errors.ts";
import { PROVIDED_KEY } from "../../core/memory_kinds.ts";
import * as lib from "./library.ts";
import { answer, check, libmpi, MPI, mpi } from "./library.ts";
import { STOP_SIGNALS } from "../../core/stop_signals.ts";
import { describeFailure, exitCodeFor } from "../../core/failure_report.ts";
import { delay } from "../../core/timers.ts";
import { detectLauncher, type Launcher } from "./launcher.ts";
import { findLibmpi } from "./find_library.ts";
import type { LauncherBackend, Tenant } from "../backend.ts";

/** Time for the launcher to forward what was printed, before MPI_Abort has it kill the job. */
const FORWARDING_MS = 100;

/** What the rank's thread is told. */
export interface Handover {
  /** The path of the libmpi that has been started. */
  readonly library: string;
  /** Its index among the ranks on its host, and their number where the launcher says. */
  readonly localRank: number;
  readonly localSize: number | undefined;
  /** How many launches came before this one in the process. */
  readonly serial: number;
  /** Shared. The rank sets it to 1 when it has made its last call to libmpi. */
  readonly left: Int32Array;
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

export class MpiProcess implements LauncherBackend {
  static #instance: MpiProcess | MpiError | undefined;
  readonly place: { rank: number; size: number };
  readonly requestedKinds: string | undefined;
  readonly #host: Pick<Handover, "localRank" | "localSize">;
  #launches = 0;
  /** The exit code that the rank of an earlier launch set, or 0. */
  #earlierExitCode = 0;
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
    if (process.place.size === 1 && (launcher?.size ?? 1) > 1) {
      mpi.MPI_Finalize();
      return strangerError(launcher!, process.place.size);
    }
    addEventListener("unload", () => process.#finish());
    return process;
  }

  private constructor(launcher: Launcher | undefined) {
    this.place = lib.placeIn(MPI.COMM_WORLD);
    const { localRank, localSize } = launcher ?? { localRank: 0, localSize: 1 };
    this.#host = { localRank, localSize };
    this.requestedKinds = lib.launcherHint(PROVIDED_KEY);
  }

  /** Waits for earlier launches to end, and then has `start` start a rank. */
  admit<T extends Tenant>(isPool: boolean, start: (handover: Handover) => T): Promise<T> {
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
    while (Atomics.load(left, 0) === 0) await delay(2);
    this.#earlierExitCode = tenant.exitCode || this.#earlierExitCode;
  }

  /** Prints why this rank failed, and ends the whole job. */
  abort(error: MpiError): never {
    // The launcher sends this signal to the ranks that are left, once one has failed.
    if (error.cause === "SIGTERM") return this.#abort(STOP_SIGNALS.get("SIGTERM")!);
    const located = error.rank === undefined
      ? Object.assign(error, { rank: this.place.rank })
      : error;
    console.error(
      "mpi4deno: %s",
      describeFailure(located, new URL("../../../", import.meta.url).href),
    );
    this.#abort(exitCodeFor(error));
  }

  #abort(exitCode: number): never {
    lib.nap(FORWARDING_MS);
    mpi.MPI_Abort(MPI.COMM_WORLD, exitCode | 0);
    // MPICH returns from it once the launcher has been told.
    for (;;) lib.nap(1000);
  }

  /** After a failure MPI_Finalize would wait for ever, and without it MPICH may report success. */
  #finish(): void {
    const { tenant, left } = this.#present ?? {};
    // A code that the rank set is no failure, and the other ranks may still have work to finish.
    const setByRank = tenant?.exitCode || this.#earlierExitCode;
    if (Deno.exitCode !== 0 && Deno.exitCode !== setByRank) this.#abort(Deno.exitCode);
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
