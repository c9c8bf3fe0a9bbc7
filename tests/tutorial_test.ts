// Follows docs/tutorial.md: saves its files, types its commands, and expects what it shows.
import { assertEquals, assertGreater } from "@std/assert";
import { pathToFileURL } from "node:url";
import { MPI_INSTALLS, type MpiInstall } from "./support/mpi_installs.ts";
import { testUnless } from "./support/skip.ts";
import { repoPath, run, tempDir } from "./support/subprocess.ts";

const page = Deno.readTextFileSync(repoPath("docs/tutorial.md"));
const files = [...page.matchAll(/^```ts\n(\/\/ (\S+)\n[^]*?)^```$/gm)]
  .map(([, code, name]) => ({ name, code }));
const steps = [...page.matchAll(/^```console\n\$ (.*)\n([^]*?)^```$/gm)]
  .map(([, command, shown]) => ({ command, shown }));

function readersFolder() {
  const folder = tempDir();
  const imports = { mpi4deno: import.meta.resolve("../mod.ts") };
  Deno.writeTextFileSync(`${folder.path}/deno.json`, JSON.stringify({ imports }));
  for (const { name, code } of files) Deno.writeTextFileSync(`${folder.path}/${name}`, code);
  return folder;
}

/** The words of a command, with each program replaced by the one that the tests have. */
function wordsOf(command: string, mpi?: MpiInstall): string[] {
  const [program, ...rest] = command.split(" ");
  if (program === "mpiexec") {
    return [...mpi.mpiexec(Number(rest[1])), ...wordsOf(rest.slice(2).join(" "))];
  }
  const prefix = { deno: [], mpi4deno: ["run", "-A", repoPath("src/launch/cli.ts")] }[program];
  return [Deno.execPath(), ...prefix, ...rest];
}

async function follow({ command, shown }: typeof steps[number], mpi?: MpiInstall) {
  using folder = readersFolder();
  const [program, ...args] = wordsOf(command, mpi);
  const { code, stdout, stderr } = await run(program, args, { cwd: folder.path });
  const printed = (code === 0 ? stdout : stderr).replaceAll(`${pathToFileURL(folder.path)}/`, "");
  // Any rank may be the one that finds a deadlock.
  assertEquals(printed.replace(/(?<=DEADLOCK on rank )\d/, "0"), shown, stderr);
}

Deno.test("every block of the tutorial is a file or a step", () => {
  assertEquals(files.length + steps.length, page.match(/^```(ts|console)/gm).length);
  assertGreater(steps.length, 0);
});

for (const step of steps) {
  const name = `the tutorial shows what \`${step.command}\` prints`;
  if (!step.command.startsWith("mpiexec")) Deno.test(name, () => follow(step));
  else {
    for (const mpi of MPI_INSTALLS) {
      testUnless(mpi.missing, `${name} under ${mpi.name}`, () => follow(step, mpi));
    }
  }
}
