// Finds the libmpi that belongs to a launcher.
import { dirname, join } from "node:path";
import { platform } from "../../../ffi/libc.ts";
import { ffiAllowed } from "../../../ffi/loader.ts";
import { launcherVariable } from "../../../ffi/mpi/environment.ts";
import { type Libmpi, openLibmpi } from "../../../ffi/mpi/library.ts";
import { MpiError } from "../../core/errors.ts";
import { detectLauncher, type Launcher, launcherProgram } from "./launcher.ts";

const versioned = (stem: string, version?: number) => platform.mpi!.fileName(stem, version);

/** These say nothing of the ABI. MVAPICH 4.1 has no others. */
const plainNames = () => [versioned("libmpi", 0), versioned("libmpi")];

function fileNames(launcher: Launcher | undefined): string[] {
  const openMpi = [versioned("libmpi", 40)];
  const mpich = [versioned("libmpi", 12), versioned("libmpich", 12)];
  const standard = [versioned("libmpi_abi", 1)];
  if (launcher?.name === "Open MPI") return [...openMpi, ...standard];
  if (launcher?.name === "Hydra") return [...mpich, ...standard];
  // srun starts Open MPI through PMIx, and MPICH usually through PMI-2, which sets PMI_SIZE.
  return launcherVariable("PMI_SIZE")
    ? [...mpich, ...standard, ...openMpi]
    : [...openMpi, ...mpich, ...standard];
}

/** The result of `read`, or undefined if files may not be read or that one cannot. */
function ifReadable<T>(read: () => T): T | undefined {
  if (Deno.permissions.querySync({ name: "read" }).state !== "granted") return undefined;
  try {
    return read();
  } catch {
    return undefined;
  }
}

function mpiexecOnPath(): string | undefined {
  for (const directory of launcherVariable("PATH")?.split(":") ?? []) {
    const program = ifReadable(() => Deno.realPathSync(join(directory, "mpiexec")));
    if (program) return program;
  }
}

function directoriesBeside(program: string | undefined): string[] {
  return program ? ["lib", "lib64"].map((name) => join(dirname(program), "..", name)) : [];
}

/** Where the launcher's own installation has its libraries. */
function ownDirectories(launcher: Launcher | undefined): string[] {
  if (!launcher || launcher.name === "Slurm") return [];
  const announced = launcher.name === "Open MPI" && launcherVariable("OMPI_LIBDIR_LOC");
  return [...(announced ? [announced] : []), ...directoriesBeside(launcherProgram())];
}

/** Where else to look, in order. The empty string leaves it to the linker. */
function otherDirectories(launcher: Launcher | undefined): string[] {
  const besideMpiexec = directoriesBeside(mpiexecOnPath());
  if (launcher?.name !== "Slurm") return ["", ...besideMpiexec, ...platform.mpi!.directories];
  // srun has no library of its own. The one that the user loaded comes before the system's.
  const loaded = launcherVariable("LD_LIBRARY_PATH")?.split(":").filter(Boolean) ?? [];
  return [...loaded, ...besideMpiexec, ""];
}

function candidates(launcher: Launcher | undefined): Iterable<string> {
  const chosen = launcherVariable("MPI4DENO_LIBMPI");
  if (chosen) return [chosen];
  const search = (directories: string[]) =>
    [fileNames(launcher), plainNames()].flatMap((names) =>
      directories.flatMap((path) => names.map((name) => join(path, name)))
    );
  return new Set([ownDirectories(launcher), otherDirectories(launcher)].flatMap(search));
}

/** Whether the linker's message says that the file is missing, and not one that it needs. */
function isAbsent(name: string, message: string): boolean {
  if (!/no such file/i.test(message)) return false;
  return message.startsWith(`${name}:`) ||
    (message.startsWith(`dlopen(${name},`) && !/Library not loaded|incompatible/.test(message));
}

/** Opens the libmpi that matches `launcher`, or throws UNSUPPORTED with all that was tried. */
export function findLibmpi(launcher: Launcher | undefined): Libmpi {
  const refuse = (reason: string) => new MpiError("UNSUPPORTED", `Cannot load libmpi: ${reason}`);
  if (!platform.mpi) {
    throw refuse(`no MPI library for ${platform.name} is supported; use threads, or run under WSL`);
  }
  if (!ffiAllowed()) throw refuse("it needs the --allow-ffi flag, with no path list");
  const failures: string[] = [];
  for (const name of candidates(launcher)) {
    try {
      return openLibmpi(name);
    } catch (error) {
      const { message } = error as Error;
      failures.push(isAbsent(name, message) ? name : `${name} (${message})`);
    }
  }
  throw refuse(`tried ${failures.join(", ")}; set $MPI4DENO_LIBMPI to the library's path`);
}

/** Which libmpi a job would use here, or why none. Never throws, and does not start MPI. */
export function libmpiStatus(): { available: boolean; detail: string } {
  try {
    const { version, abi, path } = findLibmpi(detectLauncher());
    return { available: true, detail: `${version}, ${abi.name} ABI, at ${path}` };
  } catch (error) {
    return { available: false, detail: (error as Error).message.replace(/^[^:]*: /, "") };
  }
}
