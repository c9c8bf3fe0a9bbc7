import { assert, assertEquals } from "@std/assert";
import { readdirSync } from "node:fs";
import { repoPath, runDeno, succeeded, tempDir } from "./support/subprocess.ts";

/** A module may import from its own layer and from those after it. */
const LAYERS = [
  "mod.ts",
  "src/values.ts",
  ..."launch tasks check trace comm io backends calls cuda memory device runtime core".split(" ")
    .map((folder) => `src/${folder}/`),
  "ffi/",
];

const root = new URL("../", import.meta.url).href;
const filesIn = (directory: string) =>
  readdirSync(repoPath(directory), { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts")).map((name) => `${directory}/${name}`);
const sources = ["mod.ts", ...filesIn("src"), ...filesIn("ffi")];
const examples = filesIn("examples");

/** What each file imports, types and dynamic imports included, by Deno's own account. */
async function importGraph(): Promise<Map<string, string[]>> {
  using dir = tempDir();
  const entry = `${dir.path}/all.ts`;
  const lines = [...sources, ...examples].map((file) => `import "${root}${file}";`);
  await Deno.writeTextFile(entry, lines.join("\n"));
  const { stdout } = succeeded(await runDeno(["info", "--json", "--no-lock", "--no-npm", entry]));
  return new Map(
    JSON.parse(stdout).modules.map(({ specifier, dependencies = [] }) => [
      specifier.replace(root, ""),
      // For the bundle, the types are those of its sources.
      dependencies.map(({ specifier, code, type }) =>
        specifier.startsWith(".") ? (type ?? code).specifier.replace(root, "") : specifier
      ),
    ]),
  );
}

const graph = await importGraph();
const edgesFrom = (files: Iterable<string>) =>
  [...files].flatMap((file) => graph.get(file).map((target) => [file, target]));
const layerOf = (file: string) => LAYERS.findIndex((layer) => file.startsWith(layer));

Deno.test("imports point down the layers", () => {
  assertEquals(sources.filter((file) => layerOf(file) < 0), []);
  const edges = edgesFrom(sources).filter(([, target]) => !/^(node|npm):/.test(target));
  assert(edges.length > sources.length);
  const upward = edges.filter(([file, target]) => layerOf(target) < layerOf(file));
  // The command is a user of mod.ts, like any program.
  const isCommand = ([file, target]) => file.startsWith("src/launch/cli") && target === "mod.ts";
  assertEquals(upward.filter((edge) => !isCommand(edge)), []);
});

Deno.test("no file imports itself by way of others", () => {
  const finished = new Set();
  function visit(file: string, path: string[]): void {
    assert(!path.includes(file), [...path.slice(path.indexOf(file)), file].join(" > "));
    if (finished.has(file) || !sources.includes(file)) return;
    for (const target of graph.get(file)) visit(target, [...path, file]);
    finished.add(file);
  }
  for (const file of sources) visit(file, []);
});

Deno.test("nothing above the back ends names one", () => {
  const isInside = (file: string) => /^src\/backends\/(threads|libmpi)\//.test(file);
  // The command's report of the machine says which libmpi it has.
  const above = sources.filter((file) => !/^src\/(backends\/|launch\/cli_info)/.test(file));
  assertEquals(edgesFrom(above).filter(([, target]) => isInside(target)), []);
});

Deno.test("shipped code imports only itself and node: modules", () => {
  const shipped = new Set(["mod.ts", "src/launch/cli.ts"]);
  for (const file of shipped) {
    for (const target of graph.get(file)) if (sources.includes(target)) shipped.add(target);
  }
  const isForeign = (target: string) => !shipped.has(target) && !target.startsWith("node:");
  assertEquals(edgesFrom(shipped).filter(([, target]) => isForeign(target)), []);
});

Deno.test("only ffi/ opens libraries", () => {
  const opens = (file: string) => /Deno\.dlopen\(/.test(Deno.readTextFileSync(repoPath(file)));
  const layers = new Set(sources.filter(opens).map((file) => LAYERS[layerOf(file)]));
  assertEquals([...layers], ["ffi/"]);
});

Deno.test("examples use the library through mod.ts alone", () => {
  const isAllowed = (target: string) => /^(mod\.ts$|examples\/|node:)/.test(target);
  assertEquals(edgesFrom(examples).filter(([, target]) => !isAllowed(target)), []);
});
