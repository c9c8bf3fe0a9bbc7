// `deno task test:libraries [NAME...]`: the conformance suite on more libraries than CI has, which it
// installs from conda-forge with micromamba, and under Slurm, if `srun` can start a job here.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { denoCommand, MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { run, succeeded } from "../support/subprocess.ts";

const RANKS = "3";
const SUITE = denoCommand("tests/conformance/main.ts", ["--depth=0"]);
const OPEN_MPI_FLAGS = [
  ...["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"],
  ...["--mca", "mpi_yield_when_idle", "1"],
];

/** Installs a package beside the usual two, and runs the suite under its mpiexec. */
const fromCondaForge = (spec: string, ...flags: string[]) => async (name: string) => {
  const prefix = join(dirname(OPEN_MPI.install.prefix), name),
    mpiexec = join(prefix, "bin/mpiexec");
  if (!existsSync(mpiexec)) {
    const from = ["--override-channels", "--channel", "conda-forge"];
    const args = ["create", "--yes", "--quiet", "--prefix", prefix, ...from, spec];
    succeeded(await run("micromamba", args, { deadlineMs: 600_000 }));
  }
  const env = { PATH: `${prefix}/bin:${Deno.env.get("PATH")}`, I_MPI_ROOT: prefix };
  return await run(mpiexec, [...flags, "-n", RANKS, ...SUITE], { env });
};

const underSlurm = (library: string, pmi: string) => () =>
  run("srun", [`--mpi=${pmi}`, "--overcommit", "--kill-on-bad-exit", "-n", RANKS, ...SUITE], {
    env: { MPI4DENO_LIBMPI: library },
  });

const TRIALS = {
  "openmpi4": fromCondaForge("openmpi=4", ...OPEN_MPI_FLAGS),
  "mpich4": fromCondaForge("mpich=4"),
  "mvapich": fromCondaForge("mvapich"),
  "intel": fromCondaForge("impi_rt"),
  "slurm-openmpi": underSlurm(OPEN_MPI.path, "pmix"),
  "slurm-mpich": underSlurm(MPICH.path, "pmi2"),
};

const names = Deno.args.length > 0 ? Deno.args : Object.keys(TRIALS);
for (const name of names) {
  try {
    if (!(name in TRIALS)) throw new Error(`the names are ${Object.keys(TRIALS).join(", ")}`);
    const { stdout } = succeeded(await TRIALS[name as keyof typeof TRIALS](name));
    console.log(`${name}: ${stdout.trim()}`);
  } catch (error) {
    console.error(`${name} failed: ${(error as Error).message}`);
    Deno.exitCode = 1;
  }
}
