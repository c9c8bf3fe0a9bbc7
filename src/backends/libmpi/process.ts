// This process as one rank of an MPI job, seen from the thread that launches. MPI starts once and
// is finalized at exit. In between, one launch or pool at a time has it, on a thread of its own.

import { launcherVariable } from "../../../ffi/mpi/environment.ts";
import { exitAtOnce } from "../../../ffi/mpi/system.ts";
import { MpiError } from "../../core/errors.ts";
import { describeFailure, exitCodeFor } from "../../core/failure_report.ts";
import { PROVIDED_KEY } from "../../core/memory_kinds.ts";
import { STOP_SIGNALS } from "../../core/stop_signals.ts";
import { delay } from "../../core/timers.ts";
import type { LauncherBackend, Peers, Tenant } from "../backend.ts";
import { Blocking } from "./blocking.ts";
import { findLibmpi } from "./find_library.ts";
import type { Handover } from "./handover.ts";
import { detectLauncher, type Launcher } from "./launcher.ts";
import * as lib from "./library.ts";
import { libmpi, MPI, mpi } from "./library.ts";
import { RollCall } from "./roll_call.ts";
import { startMpi } from "./start.ts";

/** Time for the launcher to forward what was printed, before MPI_Abort has it kill the job. */
const FORWARDING_MS = 100;

type Arrangement = ReturnType<RollCall["arrange"]>;

export class MpiProcess {
  static #instance: MpiProcess | Error | undefined;
  readonly place: { rank: number; size: number };
  readonly #requestedKinds: string | undefined;
  readonly #host: Pick<Handover, "localRank" | "isOneHost">;
  readonly #rollCall: RollCall;
  readonly #blocking = new Blocking();
  #launches = 0;
  /** The exit code that the rank of an earlier launch set, or 0. */
  #earlierExitCode = 0;
  /** Settles when the latest launch has been admitted or refused. */
  #queue: Promise<unknown> = Promise.resolve();
  #present: { tenant: Tenant; isPool: boolean; left: Int32Array } | undefined;

  /** Starts MPI, unless it has been started. */
  static open(peers: Peers): LauncherBackend {
    const process = MpiProcess.#instance ??= MpiProcess.#start(detectLauncher());
    if (process instanceof Error) throw process;
    return {
      place: process.place,
      requestedKinds: process.#requestedKinds,
      admit: (isPool, start) => process.#admit(peers, isPool, start),
      abort: (error) => process.abort(error),
    };
  }

  /** MPI cannot be started twice, so a failure to is kept. */
  static #start(launcher: Launcher | undefined): MpiProcess | Error {
    lib.useLibrary(findLibmpi(launcher));
    try {
      return new MpiProcess(launcher);
    } catch (error) {
      return error as Error;
    }
  }

  private constructor(launcher: Launcher | undefined) {
    const register = startMpi(launcher);
    addEventListener("unload", () => this.#finish());
    this.place = lib.placeIn(MPI.COMM_WORLD);
    const { localRank, localSize } = launcher ?? { localRank: 0, localSize: 1 };
    this.#host = { localRank, isOneHost: localSize === this.place.size };
    this.#requestedKinds = launcherVariable(`OMPI_MCA_${PROVIDED_KEY}`) ??
      lib.launcherHint(PROVIDED_KEY);
    this.#rollCall = new RollCall(register, this.place);
  }

  /** Waits for earlier launches to end, and then has `start` start a rank. */
  #admit<T extends Tenant>(
    peers: Peers,
    isPool: boolean,
    start: (handover: Handover) => T,
  ): Promise<T> {
    const admitted = this.#queue.then(async () => {
      await this.#vacate();
      const left = new Int32Array(new SharedArrayBuffer(4)), serial = this.#launches++;
      const job = { library: libmpi.path, ...this.#host, ...this.#arrange(peers), serial, left };
      const tenant = start({ ...job, blocking: this.#blocking.record });
      this.#present = { tenant, isPool, left };
      this.#blocking.watch(this.place.rank, tenant.setup, () => Atomics.load(left, 0) !== 0);
      return tenant;
    });
    this.#queue = admitted.catch(() => {});
    return admitted;
  }

  /** After ranks have failed to answer, MPI cannot be finalized. */
  #arrange(peers: Peers): Arrangement {
    try {
      return this.#rollCall.arrange(peers);
    } catch (error) {
      if ((error as MpiError).code === "UNSUPPORTED") throw error;
      this.abort(error as MpiError);
    }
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
      describeFailure(located),
    );
    this.#abort(exitCodeFor(error));
  }

  #abort(exitCode: number): never {
    // This stops the rank's job, so that it begins no more calls of libmpi.
    void this.#present?.tenant.close();
    lib.nap(FORWARDING_MS);
    // Two threads may not be in the library at once. The launcher ends a job whose rank has died.
    if (this.#blocking.isInside) exitAtOnce(exitCode || 1);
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
