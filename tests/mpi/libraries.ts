// The three ABIs as the installed libraries offer them, and jobs on each.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { MPI_INSTALLS, type MpiInstall } from "../support/mpi_installs.ts";
import { denoRunArgs, type Outcome, repoPath, run, succeeded } from "../support/subprocess.ts";

export interface JobOptions {
  env?: Record<string, string>;
  /** Deno's flags, in place of -A. */
  flags?: string[];
  /** Words for mpiexec, before Deno's. */
  command?: string[];
  deadlineMs?: number;
}

export class Library {
  readonly name: string;

  /** `standard` picks the install's second library, which has the MPI 5 standard ABI. */
  constructor(readonly install: MpiInstall, readonly standard = false) {
    this.name = standard ? "the standard ABI" : install.name;
  }

  get path(): string {
    return this.standard ? join(this.install.prefix, "lib/libmpi_abi.so.1") : this.install.libmpi;
  }

  get missing(): string | undefined {
    if (this.install.missing || existsSync(this.path)) return this.install.missing;
    return `this ${this.install.name} has no ${this.path}`;
  }

  /** Runs `mpiexec -n ranks ...command`. */
  mpiexec(ranks: number, command: string[], options: JobOptions = {}): Promise<Outcome> {
    const [mpiexec, ...flags] = this.install.mpiexec(ranks);
    const env = {
      // Makes a waiting rank give up its core, which other ranks or tests may need.
      OMPI_MCA_mpi_yield_when_idle: "1",
      MPIR_CVAR_CH4_PROGRESS_THROTTLE: "1",
      MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT: "64",
      ...(this.standard ? { MPI4DENO_LIBMPI: this.path } : {}),
      ...options.env,
    };
    return run(mpiexec, [...flags, ...command], { env, deadlineMs: options.deadlineMs });
  }

  /** Runs a script of the checkout on every rank. */
  job(ranks: number, script: string, args: string[] = [], options: JobOptions = {}) {
    const command = [...options.command ?? [], ...denoCommand(script, args, options.flags)];
    return this.mpiexec(ranks, command, options);
  }

  /** Builds a libmpi that has the functions of a file in programs/ in place of this one's. */
  async wrap(source: string, directory: string): Promise<string> {
    const path = join(directory, "libwrapped.so"), { prefix } = this.install;
    const flags = ["-shared", "-fPIC", "-w", `-I${prefix}/include`, `-Wl,-rpath,${prefix}/lib`];
    const file = repoPath(`tests/mpi/programs/${source}`);
    succeeded(await run("cc", [...flags, file, this.path, "-o", path]));
    return path;
  }
}

export function denoCommand(script: string, args: string[] = [], flags?: string[]): string[] {
  return [Deno.execPath(), ...denoRunArgs(repoPath(script), args, flags)];
}

export const [OPEN_MPI, MPICH] = MPI_INSTALLS.map((install) => new Library(install)) as [
  Library,
  Library,
];
export const STANDARD_ABI = new Library(MPICH.install, true);
export const LIBRARIES = [OPEN_MPI, MPICH, STANDARD_ABI];

export const linesOf = ({ stdout }: Outcome): string[] => stdout.trim().split("\n");
