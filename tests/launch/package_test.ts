// The two ways to get mpi4deno without a registry, each used from outside the checkout.
import { assertEquals } from "@std/assert";
import { cpSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { repoPath, run, runDeno, succeeded, tempDir } from "../support/subprocess.ts";

/** A rank function that works only if its launcher is the same copy of the library as `from`. */
const appImporting = (from) => `
  import { Communicator, launch, Memory } from ${JSON.stringify(from)};
  export default function main(comm, label) {
    const block = Memory.alloc(Float32Array, 50_000);
    block.array.fill(comm.rank + 1);
    const sum = comm.allreduce(block, "sum").array.at(-1);
    if (comm.rank === 0) console.log(label, sum, comm instanceof Communicator);
  }
  if (import.meta.main) await launch(import.meta.url, { ranks: 3, args: ["launched"] });`;

/** Commits the shipped files, as they are now, to a new repository. */
async function makeRepository(path) {
  for (const name of ["deno.json", "mod.ts", "src", "ffi"]) {
    cpSync(repoPath(name), `${path}/${name}`, { recursive: true });
  }
  const identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"];
  for (const args of [["init"], ["add", "."], [...identity, "commit", "-m", "Test"]]) {
    succeeded(await run("git", args, { cwd: path }));
  }
}

Deno.test("a job runs from a deno pack tarball that npm has installed", async () => {
  using directory = tempDir();
  const cwd = `${directory.path}/app`;
  succeeded(await runDeno(["pack", "--allow-dirty", "--output", `${directory.path}/package.tgz`]));
  Deno.mkdirSync(cwd);
  Deno.writeTextFileSync(`${cwd}/package.json`, '{ "type": "module" }');
  Deno.writeTextFileSync(`${cwd}/app.ts`, appImporting("@mpi4deno/mpi4deno"));
  succeeded(await run("npm", ["install", "--offline", "--no-audit", "../package.tgz"], { cwd }));

  const job = ["-n", "3", "--tag-output", "--trace", "t.json", "app.ts", "commanded"];
  for (
    const [args, expected] of [
      [["app.ts"], "launched 6 true\n"],
      [["npm:@mpi4deno/mpi4deno/cli", ...job], "[0] commanded 6 true\n"],
      [[repoPath("src/launch/cli.ts"), ...job], "[0] commanded 6 true\n"],
    ]
  ) assertEquals(succeeded(await runDeno(["run", "-A", ...args], { cwd })).stdout, expected);
});

Deno.test("the command, installed from a clone, runs a job on the copy that the app imports", async () => {
  using directory = tempDir();
  const cwd = directory.path;
  await makeRepository(`${cwd}/origin`);
  succeeded(await run("git", ["clone", pathToFileURL(`${cwd}/origin`).href, "clone"], { cwd }));
  const install = ["install", "-g", "-A", "--root", cwd, "-n", "mpi4deno", "src/launch/cli.ts"];
  succeeded(await runDeno(install, { cwd: `${cwd}/clone` }));

  // The installed script looks for deno on the PATH.
  const env = { PATH: `${Deno.execPath().replace(/\/[^/]*$/, "")}:${Deno.env.get("PATH")}` };
  const job = async () =>
    succeeded(await run(`${cwd}/bin/mpi4deno`, ["-n", "4", "app.ts", "ok"], { cwd, env })).stdout;
  for (const copy of ["./clone/mod.ts", "./origin/mod.ts"]) {
    Deno.writeTextFileSync(`${cwd}/app.ts`, appImporting(copy));
    assertEquals(await job(), "ok 10 true\n", copy);
  }
  Deno.writeTextFileSync(`${cwd}/deno.json`, '{ "imports": { "mpi": "./origin/mod.ts" } }');
  Deno.writeTextFileSync(`${cwd}/app.ts`, appImporting("mpi"));
  assertEquals(await job(), "ok 10 true\n");
});
