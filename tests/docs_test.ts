// Every TypeScript block in the README, docs/ and JSDoc is type-checked and run. A block with an
// import is a program; any other is the body of a rank function. "ts no-run" is only checked, and
// so is a block whose first line names its file, which tutorial_test.ts runs.
import { assert, assertEquals } from "@std/assert";
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import * as library from "../mod.ts";
import { repoPath, runDeno, runScript, succeeded, tempDir } from "./support/subprocess.ts";

const MOD = import.meta.resolve("../mod.ts");
const FILE_NAME = /(?<=^\/\/ )\w+\.ts(?=\n)/;

const filesIn = (directory: string, extension: string) =>
  readdirSync(repoPath(directory), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(extension)).map((name) => `${directory}/${name}`);
const read = (file: string) => Deno.readTextFileSync(repoPath(file));
const pages = ["README.md", ...filesIn("docs", ".md")];

// The real one resolves to a URL on JSR, from which Deno takes no types.
const ASSERT = import.meta.resolve("@std/assert").startsWith("file:")
  ? import.meta.resolve("@std/assert")
  : JSON.parse(read("deno.json")).imports["@std/assert"];

function asProgram(code: string): string {
  if (/^(import|export) /m.test(code)) {
    return code.replace(/(?<=from )"([^"]*mod\.ts|(@mpi4deno\/)?mpi4deno)"/g, `"${MOD}"`)
      .replaceAll('"@std/assert"', `"${ASSERT}"`);
  }
  return `import { ${Object.keys(library)} } from "${MOD}";
    export default async function main(comm: Communicator) {\n${code}}
    if (import.meta.main) await launch(import.meta.url, { ranks: 4 });`;
}

function examplesIn(file: string) {
  const text = file.endsWith(".ts") ? read(file).replace(/^ *\* ?/gm, "") : read(file);
  const blocks = text.matchAll(/^( *)```(?:ts|typescript)\b(.*)\n([^]*?)^ *```$/gm);
  return [...blocks].map(({ 1: indent, 2: attribute, 3: code, index }) => ({
    place: `${file}:${text.slice(0, index).split("\n").length}`,
    fileName: FILE_NAME.exec(code)?.[0],
    runs: attribute.trim() !== "no-run" && !FILE_NAME.test(code),
    program: asProgram(code.replace(RegExp(`^${indent}`, "gm"), "")),
  }));
}

const examples = [...pages, "mod.ts", ...filesIn("src", ".ts")].flatMap(examplesIn);

Deno.test("the README and the JSDoc have examples, and every example is well typed", async () => {
  assert(examples.some(({ place, runs }) => place.startsWith("README.md") && runs));
  assert(examples.some(({ place, runs }) => place.startsWith("src/") && runs));
  using dir = tempDir();
  const names = examples.map(({ place, fileName, program }) => {
    const name = fileName ?? `${place.replace(/\W/g, "_")}.ts`;
    Deno.writeTextFileSync(join(dir.path, name), program);
    return name;
  });
  succeeded(await runDeno(["check", "--quiet", ...names], { cwd: dir.path }));
});

for (const { place, program } of examples.filter(({ runs }) => runs)) {
  Deno.test(`the example at ${place} runs`, async () => {
    using dir = tempDir();
    await Deno.writeTextFile(join(dir.path, "app.ts"), program);
    const { stderr } = succeeded(await runScript("app.ts", [], { cwd: dir.path }));
    assert(!/warning/i.test(stderr), stderr);
  });
}

Deno.test("the README and docs name only files and tasks that exist", () => {
  const { tasks } = JSON.parse(read("deno.json"));
  const missing = pages.flatMap((page) => {
    const found = (pattern: RegExp) => [...read(page).matchAll(pattern)].map((match) => match[1]);
    return [
      ...found(/\]\((?!\w+:)([^)#\s]+)[^)]*\)/g)
        .filter((link) => !existsSync(repoPath(join(dirname(page), link)))),
      ...found(/(?<![\w/.])((?:examples|tests|src|ffi)\/[\w/]+(?:\.\w+)+)/g)
        .filter((path) => !existsSync(repoPath(path))),
      ...found(/deno task ([a-z][\w:-]*\w)/g).filter((task) => !(task in tasks)),
    ].map((name) => `${page}: ${name}`);
  });
  assertEquals(missing, []);
});

Deno.test("every task runs a script that exists", () => {
  const scripts = Object.values(JSON.parse(read("deno.json")).tasks).join(" ").match(/\S+\.ts\b/g);
  assertEquals(scripts.filter((script) => !existsSync(repoPath(script))), []);
});
