import { launcherVariable, setVariable } from "../../../ffi/mpi/environment.ts";
import { ancestors } from "../../../ffi/mpi/system.ts";
import { MpiError } from "../../core/errors.ts";

/** The program that started this process as one rank of a job. */
export interface Launcher {
  readonly name: "Open MPI" | "Hydra" | "Slurm" | "PALS" | "Flux" | "A PMI launcher";
  /** How many ranks it started, where it says. */
  readonly size: number | undefined;
  /** This process's index among the ranks on its host, and their number where it says. */
  readonly localRank: number;
  readonly localSize: number | undefined;
}

type Reader = (variable: string) => string | undefined;

const DAEMONS = /(^|\/)(prte|prted|prterun|orted|orterun|hydra_pmi_proxy|palsd|flux-shell)$/;
/** Holds the id of the process that is the rank, for those that it starts. */
const RANK_PROCESS = "MPI4DENO_RANK_PID";

/** The launcher's daemon on this host: our parent, or further up behind a shell or a task. */
export function launcherProgram(below = 0): string | undefined {
  for (const { pid, program } of ancestors()) {
    if (pid === below) return undefined;
    if (DAEMONS.test(program)) return program;
  }
}

/** Keeps the processes that this one starts, which inherit its variables, from taking its place. */
export function claimRank(): void {
  setVariable(RANK_PROCESS, String(Deno.pid));
}

function isStartedByRank(read: Reader): boolean {
  const pid = Number(read(RANK_PROCESS));
  if (!pid || pid === Deno.pid) return false;
  // The rank may have started another launcher, or be gone.
  const isBelowRank = ancestors().some((ancestor) => ancestor.pid === pid);
  return !isBelowRank || launcherProgram(pid) === undefined;
}

function announcedLauncher(read: Reader): Launcher | undefined {
  const count = (variable: string) => Number(read(variable)) || undefined;
  // These two also run inside Slurm jobs, so they come first.
  let size = count("OMPI_COMM_WORLD_SIZE");
  if (size) {
    const localRank = count("OMPI_COMM_WORLD_LOCAL_RANK") ?? 0;
    return { name: "Open MPI", size, localRank, localSize: count("OMPI_COMM_WORLD_LOCAL_SIZE") };
  }
  const localSize = count("MPI_LOCALNRANKS");
  if (localSize) {
    const localRank = count("MPI_LOCALRANKID") ?? 0;
    return { name: "Hydra", size: count("PMI_SIZE"), localRank, localSize };
  }
  // A job of one task is a shell, or a program that wants threads. A batch script has no step.
  const several = (variable: string) => (count(variable) ?? 0) > 1 ? count(variable) : undefined;
  if (read("FLUX_TASK_RANK") !== undefined && (size = several("FLUX_JOB_SIZE"))) {
    const localSize = count("FLUX_JOB_NNODES") === 1 ? size : undefined;
    return { name: "Flux", size, localRank: count("FLUX_TASK_LOCAL_ID") ?? 0, localSize };
  }
  if (read("PALS_RANKID") !== undefined && count("PMI_SIZE") !== 1) {
    const localRank = count("PALS_LOCAL_RANKID") ?? 0;
    return {
      name: "PALS",
      size: count("PMI_SIZE"),
      localRank,
      localSize: count("PALS_LOCAL_SIZE"),
    };
  }
  if ((size = several("SLURM_STEP_NUM_TASKS"))) {
    const localSize = count("SLURM_STEP_NUM_NODES") === 1 ? size : undefined;
    return { name: "Slurm", size, localRank: count("SLURM_LOCALID") ?? 0, localSize };
  }
  size = several("PMI_SIZE") ?? several("MV2_COMM_WORLD_SIZE") ?? several("JSM_NAMESPACE_SIZE");
  const isUnsized = read("PMIX_RANK") !== undefined || read("ALPS_APP_PE") !== undefined;
  if (size || (isUnsized && !count("SLURM_STEP_NUM_TASKS") && !count("FLUX_JOB_SIZE"))) {
    return { name: "A PMI launcher", size, localRank: 0, localSize: undefined };
  }
}

/** Without its variables a launcher cannot be served, but it must not be overlooked. */
function refuseHiddenLauncher(): void {
  const denied = ["OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"]
    .find((variable) => Deno.permissions.querySync({ name: "env", variable }).state === "denied");
  if (!denied) return;
  // Slurm's daemon is also above every batch script, but the parent only of a step's task.
  const parent = ancestors().next().value?.program;
  const program = launcherProgram() ?? (parent?.endsWith("slurmstepd") ? parent : undefined);
  if (!program) return;
  throw new MpiError(
    "UNSUPPORTED",
    `Cannot launch: ${program} started this process, but $${denied} may not be read; pass --allow-env and no --deny-env, or backend: "threads" for a job of this process alone`,
  );
}

/** The MPI launcher that this process runs under, told from the variables that each one sets. */
export function detectLauncher(read: Reader = launcherVariable): Launcher | undefined {
  if (isStartedByRank(read)) return undefined;
  const launcher = announcedLauncher(read);
  if (!launcher) refuseHiddenLauncher();
  return launcher;
}

/** Whether the launcher shows that it has started more than one program. */
export function showsSeveralPrograms(): boolean {
  const count = (variable: string) => Number(launcherVariable(variable));
  return count("OMPI_NUM_APP_CTX") > 1 || count("SLURM_HET_SIZE") > 1;
}
