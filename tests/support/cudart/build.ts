// Builds the stand-in libcudart, and kernels for it to run, into .cache/.
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import { modulePathOf } from "../../../src/device/kernels/compile.ts";
import { reductionPtx } from "../../../src/device/kernels/reduce.ts";
import { repoPath, run, succeeded } from "../subprocess.ts";
import { COMPILER, INCLUDE_FOLDER, NO_STAND_IN } from "./toolkit.ts";

export { NO_STAND_IN };

const HERE = repoPath("tests/support/cudart");
const REDUCTIONS = repoPath("src/device/kernels/reduce.cu");

/** Set by `deno task test:gpu`: the CUDA tests then use the real library and device. */
export const ON_REAL_GPU = Deno.env.get("MPI4DENO_TEST_GPU") === "1";

/** Why tests that run on either the stand-in or a real GPU must be skipped, if they must. */
export const NO_CUDA = ON_REAL_GPU ? undefined : NO_STAND_IN;

/** Compiles `text` to a shared object, unless the same has been built before. */
export async function buildShared(name: string, text: string, flags: string[]): Promise<string> {
  const args = [
    "-std=c++17",
    "-shared",
    "-fPIC",
    "-isystem",
    INCLUDE_FOLDER!,
    `-I${HERE}`,
    ...flags,
  ];
  const hash = createHash("sha256").update([COMPILER, ...args, text].join("\n"));
  const headers = [...Deno.readDirSync(HERE)].filter(({ name }) => name.endsWith(".h"));
  for (const name of headers.map(({ name }) => name).sort()) {
    hash.update(Deno.readFileSync(`${HERE}/${name}`));
  }
  const folder = repoPath(".cache/cudart");
  const path = `${folder}/${name}-${hash.digest("hex").slice(0, 12)}.so`;
  if (existsSync(path)) return path;
  await Deno.mkdir(folder, { recursive: true });
  const partial = `${path}.${crypto.randomUUID()}`;
  succeeded(await run(COMPILER!, [...args, "-x", "c++", "-", "-o", partial], { stdin: text }));
  await Deno.rename(partial, path);
  return path;
}

/** The committed PTX of a `.cu` file. */
export async function ptxOf(source: string): Promise<string> {
  if (source === REDUCTIONS) return reductionPtx();
  return (await import(pathToFileURL(modulePathOf(source)).href)).PTX;
}

async function buildKernels(source: string): Promise<string> {
  const ptx = await ptxOf(source);
  const text = [
    '#include "host_kernel.h"',
    `#line 1 "${source}"`,
    (await Deno.readTextFile(source)).replace(
      /extern\s+__shared__\s+(?:__align__\(\d+\)\s+)?([\w\s:]+?)\s+(\w+)\s*\[\];/g,
      "$1* const $2 = reinterpret_cast<$1*>(standIn::dynamicShared);",
    ),
    ...Array.from(ptx.matchAll(/\.entry (\w+)/g), ([, name]) => `STAND_IN_KERNEL(${name})`),
  ].join("\n");
  // A device refuses a misaligned access, where the host would let it pass.
  const strict = ["-fsanitize=alignment", "-fsanitize-undefined-trap-on-error"];
  const flags = ["-O1", "-fno-strict-aliasing", "-ffp-contract=off", ...strict];
  return await buildShared(basename(source, ".cu"), text, flags);
}

/**
 * The environment in which a subprocess finds the stand-in as its libcudart. `kernels` lists the
 * `.cu` files, relative to the checkout, that it must be able to run besides the reductions.
 */
export async function standInEnv(...kernels: string[]): Promise<Record<string, string>> {
  const source = await Deno.readTextFile(`${HERE}/stand_in.cpp`);
  const [library, ...objects] = await Promise.all([
    buildShared("libcudart", source, ["-Wall", "-Wl,-Bsymbolic", "-Wno-deprecated-declarations"]),
    ...[REDUCTIONS, ...kernels.map(repoPath)].map(buildKernels),
  ]);
  return {
    MPI4DENO_LIBCUDART: library!,
    STAND_IN_KERNELS: objects.join(":"),
    CUDA_VISIBLE_DEVICES: "0,1",
  };
}

/** As `standInEnv`, but empty under `deno task test:gpu`, so that the real CUDA is used. */
export async function cudaEnv(...kernels: string[]): Promise<Record<string, string>> {
  return ON_REAL_GPU ? {} : await standInEnv(...kernels);
}
