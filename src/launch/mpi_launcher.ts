import { launcherVariable } from "../../ffi/mpi/environment.ts";

/** The program that started this process as one rank of a job. */
export interface Launcher {
  readonly name: "Open MPI" | "Hydra" | "Slurm";
  /** How many ranks it started, where it says. */
  readonly size: number | undefined;
  /** This process's index among the ranks on its host. */
  readonly localRank: number;
}

/** The MPI launcher that this process runs under, told from the variables that each one sets. */
export function detectLauncher(read = launcherVariable): Launcher | undefined {
  const found = (name: Launcher["name"], size: string | undefined, localRank: string) => ({
    name,
    size: Number(size) || undefined,
    localRank: Number(read(localRank)) || 0,
  });
  // Both of these also run inside Slurm jobs, so they come first.
  const openMpiSize = read("OMPI_COMM_WORLD_SIZE");
  if (openMpiSize) return found("Open MPI", openMpiSize, "OMPI_COMM_WORLD_LOCAL_RANK");
  if (read("MPI_LOCALNRANKS")) return found("Hydra", read("PMI_SIZE"), "MPI_LOCALRANKID");
  // A batch script has no step. A step of one task is a shell, or a program that wants threads.
  const tasks = read("SLURM_STEP_NUM_TASKS");
  if (Number(tasks) > 1) return found("Slurm", tasks, "SLURM_LOCALID");
}
