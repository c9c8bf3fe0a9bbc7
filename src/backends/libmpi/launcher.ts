import { launcherVariable } from "../../../ffi/mpi/environment.ts";

/** The program that started this process as one rank of a job. */
export interface Launcher {
  readonly name: "Open MPI" | "Hydra" | "Slurm";
  /** How many ranks it started, where it says. */
  readonly size: number | undefined;
  /** This process's index among the ranks on its host, and their number where it says. */
  readonly localRank: number;
  readonly localSize: number | undefined;
}

/** The MPI launcher that this process runs under, told from the variables that each one sets. */
export function detectLauncher(read = launcherVariable): Launcher | undefined {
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
  // A batch script has no step. A step of one task is a shell, or a program that wants threads.
  size = count("SLURM_STEP_NUM_TASKS");
  if (size && size > 1) {
    const localSize = count("SLURM_STEP_NUM_NODES") === 1 ? size : undefined;
    return { name: "Slurm", size, localRank: count("SLURM_LOCALID") ?? 0, localSize };
  }
}
