// Turns CUDA C++ into modules that hold its PTX. For development only: nothing imports it at run
// time.
import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { brotliCompressSync } from "node:zlib";

const ROOT = fileURLToPath(new URL("../../../", import.meta.url));

async function nvcc(...args: string[]): Promise<string> {
  const { success, stdout, stderr } = await new Deno.Command("nvcc", { args }).output();
  const decoder = new TextDecoder();
  if (success) return decoder.decode(stdout);
  throw new Error(`Cannot run nvcc ${args.join(" ")}:\n${decoder.decode(stderr)}`);
}

/** The path of every `.cu` file in the project. */
export function kernelSources(
  folders = ["src", "examples", "tests"].map((name) => ROOT + name),
): string[] {
  return folders.flatMap((folder) =>
    [...Deno.readDirSync(folder)].flatMap(({ name, isDirectory }) => {
      if (isDirectory) return kernelSources([`${folder}/${name}`]);
      return name.endsWith(".cu") ? [`${folder}/${name}`] : [];
    })
  ).sort();
}

/** Where the module made from a source goes. */
export function modulePathOf(source: string): string {
  if (source.endsWith(".cu")) return source.replace(/\.cu$/, "_ptx_generated.ts");
  throw new TypeError(`Cannot embed the PTX of ${source}: its name does not end in .cu; rename it`);
}

/** The line by which a module tells which text of its source it was made from. */
export function sourceStamp(source: string): string {
  const digest = createHash("sha256").update(Deno.readFileSync(source)).digest("hex");
  return `// SHA-256 of the source: ${digest}`;
}

/** The line by which a module tells which compiler made it. */
export async function compilerStamp(): Promise<string> {
  return `// Compiler: nvcc ${/V([\d.]+)/.exec(await nvcc("--version"))?.[1]}`;
}

/** PTX that every CUDA 12 driver loads, for Volta and all later devices. */
export async function compilePtx(source: string): Promise<string> {
  const output = await Deno.makeTempFile({ suffix: ".ptx" });
  try {
    // Fused multiply-adds would round differently from the host.
    await nvcc("-ptx", "-arch=compute_75", "-std=c++17", "-fmad=false", source, "-o", output);
    // nvcc labels its output with its own PTX version, which older drivers refuse. The tests have
    // ptxas check that the text keeps to the version written here.
    return (await Deno.readTextFile(output))
      .replace(/^\.version .*/m, ".version 7.0")
      .replace(/^\.target .*/m, ".target sm_70")
      .replace(/\/\/.*/g, "")
      .replace(/[ \t]+/g, " ")
      .replace(/\s*\n\s*/g, "\n")
      .trimStart();
  } finally {
    await Deno.remove(output);
  }
}

/** The text of a source's module. The library's is compressed, since every rank loads it. */
export async function ptxModule(source: string): Promise<string> {
  const ptx = await compilePtx(source);
  const header = [
    `// Generated from ${basename(source)} by \`deno task generate:ptx\`. Do not edit.`,
    sourceStamp(source),
    await compilerStamp(),
    "// deno-fmt-ignore-file",
    "",
  ].join("\n");
  if (!source.startsWith(`${ROOT}src/`)) return `${header}\nexport const PTX = \`\n${ptx}\`;\n`;
  const packed = Buffer.from(brotliCompressSync(ptx)).toString("base64");
  return `${header}\nexport const BROTLI_PTX: string = "${packed}";\n`;
}
