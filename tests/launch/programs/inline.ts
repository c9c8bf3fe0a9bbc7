// Rank modules and whole programs that a test writes in place.
import { type RunOptions, runScript, tempDir } from "../../support/subprocess.ts";

const IMPORTS = `import { launch, Memory, Pool } from "${import.meta.resolve("../../../mod.ts")}";
import process from "node:process";
`;

/** A module in JavaScript, which has the library and `process` in scope. */
export function moduleOf(source: string): string {
  return `data:text/javascript,${encodeURIComponent(IMPORTS + source)}`;
}

/** The same as app.js, in a directory of its own. */
export function appOf(source: string) {
  const directory = tempDir(), path = `${directory.path}/app.js`;
  Deno.writeTextFileSync(path, IMPORTS + source);
  const options: RunOptions = { cwd: directory.path, deadlineMs: 30_000 };
  const command = import.meta.resolve("../../../src/launch/cli.ts");
  return {
    path,
    directory: directory.path,
    run: (...args: string[]) => runScript(path, args, options),
    command: (...args: string[]) => runScript(command, args, options),
    read: (name: string) => Deno.readTextFileSync(`${directory.path}/${name}`),
    [Symbol.dispose]: directory[Symbol.dispose],
  };
}
