// The real MPI libraries that tests/bench/install_peers.sh installs, and how to run jobs on them.
import { existsSync } from "node:fs";
import { basename, join } from "node:path";
import { repoPath, run, succeeded } from "./subprocess.ts";

export type MpiId = "openmpi" | "mpich";
export const MPI_NAMES: Record<MpiId, string> = { openmpi: "Open MPI", mpich: "MPICH" };

export interface MpiexecOptions {
  /** Pins each rank to a core, which suits a benchmark and not a busy machine. */
  bind?: boolean;
  /** How many cores the job has. Default: all of them. */
  cores?: number;
}

export class MpiInstall {
  readonly name: string;
  readonly prefix: string;

  constructor(readonly id: MpiId) {
    this.name = MPI_NAMES[id];
    this.prefix = join(Deno.env.get("MPI4DENO_PEERS") ?? repoPath(".cache/peers"), id);
  }

  /** Why it cannot be used, or undefined if it can. */
  get missing(): string | undefined {
    if (existsSync(this.bin("mpiexec"))) return undefined;
    return `${this.name} is not installed; run tests/bench/install_peers.sh`;
  }

  /** One of its programs. Its `python` has mpi4py and numpy. */
  bin(program: string): string {
    return join(this.prefix, "bin", program);
  }

  get libmpi(): string {
    return join(this.prefix, "lib", this.id === "openmpi" ? "libmpi.so.40" : "libmpi.so.12");
  }

  async version(): Promise<string> {
    const { stdout } = await run(this.bin("mpiexec"), ["--version"]);
    return /\d+\.\d+\.\d+/.exec(stdout)?.[0] ?? "of an unknown version";
  }

  /** The command line that starts `ranks` ranks on this machine, up to the program to run. */
  mpiexec(ranks: number, options: MpiexecOptions = {}): [program: string, ...args: string[]] {
    const { bind = false, cores = navigator.hardwareConcurrency } = options;
    const crowded = ranks > cores;
    const binding = bind && !crowded ? "core" : "none";
    const flags = this.id === "mpich" ? ["-bind-to", binding] : [
      ...["--allow-run-as-root", "--oversubscribe", "--bind-to", binding],
      // Shared memory, with no time spent looking for a network.
      ...["--mca", "pml", "ob1", "--mca", "btl", "self,sm"],
      ...(crowded ? ["--mca", "mpi_yield_when_idle", "1"] : []),
    ];
    return [this.bin("mpiexec"), ...flags, "-n", String(ranks)];
  }

  /** Builds a C program with the system's compiler, and returns the path of the executable. */
  async compile(source: string, optimization = ["-O3", "-march=native"]): Promise<string> {
    const directory = repoPath(".cache/mpi_programs");
    await Deno.mkdir(directory, { recursive: true });
    const executable = join(directory, `${basename(source, ".c")}-${this.id}`);
    // Another process may be running the last build, or making its own.
    const fresh = `${executable}.${Deno.pid}`;
    const compiler = Deno.env.get("CC") ?? "cc";
    const flags = [...optimization, "-Wall", `-Wl,-rpath,${join(this.prefix, "lib")}`];
    const env = { OMPI_CC: compiler, MPICH_CC: compiler };
    succeeded(await run(this.bin("mpicc"), [...flags, "-o", fresh, source], { env }));
    await Deno.rename(fresh, executable);
    return executable;
  }
}

/** Both libraries, installed or not: see `missing`. */
export const MPI_INSTALLS: readonly MpiInstall[] = [
  new MpiInstall("openmpi"),
  new MpiInstall("mpich"),
];
