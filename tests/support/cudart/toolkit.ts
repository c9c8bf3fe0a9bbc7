// Finds the C++ compiler and the CUDA toolkit, which is wherever the nvcc on the PATH is.
import { existsSync } from "node:fs";
import { dirname } from "node:path";

function onPath(program: string): string | undefined {
  const folders = (Deno.env.get("PATH") ?? "").split(":");
  return folders.map((folder) => `${folder}/${program}`).find(existsSync);
}

// The program on the PATH may be a link or a script, but nvcc itself knows where it is.
function toolkitRoot(nvcc: string): string {
  const { stderr } = new Deno.Command(nvcc, { args: ["--dryrun", "-ptx", "none.cu"] }).outputSync();
  return dirname(/_HERE_=(.*)/.exec(new TextDecoder().decode(stderr))?.[1] ?? dirname(nvcc));
}

const nvcc = onPath("nvcc");
const root = nvcc && toolkitRoot(nvcc);

function folderWith(file: string, ...folders: string[]): string | undefined {
  const target = Deno.build.arch === "x86_64" ? "x86_64-linux" : "sbsa-linux";
  return [`${root}/targets/${target}`, root]
    .flatMap((base) => folders.map((folder) => `${base}/${folder}`))
    .find((folder) => existsSync(`${folder}/${file}`));
}

export const COMPILER = Deno.env.get("CXX") ?? onPath("c++") ?? onPath("g++");
export const INCLUDE_FOLDER = folderWith("cuda_runtime_api.h", "include");

export const PTXAS = onPath("ptxas") ?? `${root}/bin/ptxas`;

/** The toolkit's own libcudart. */
export const REAL_LIBCUDART = ["libcudart.so.13", "libcudart.so.12"].flatMap((file) => {
  const folder = folderWith(file, "lib64", "lib", "lib/x86_64-linux-gnu");
  return folder ? [`${folder}/${file}`] : [];
})[0];

/** Why the toolkit's programs cannot be run here, if they cannot. */
export const NO_TOOLKIT = Deno.build.os !== "linux"
  ? "needs Linux"
  : !nvcc || !INCLUDE_FOLDER || !REAL_LIBCUDART
  ? "needs a CUDA toolkit, with nvcc on the PATH"
  : !COMPILER
  ? "needs a C++ compiler"
  : undefined;

function headerVersion(): number {
  const header = Deno.readTextFileSync(`${INCLUDE_FOLDER}/cuda_runtime_api.h`);
  return Number(/#define CUDART_VERSION\s+(\d+)/.exec(header)?.[1]);
}

/** Why the stand-in cannot be built here, if it cannot. */
export const NO_STAND_IN = NO_TOOLKIT ??
  (headerVersion() >= 12080 ? undefined : "needs the headers of CUDA 12.8 or later");
