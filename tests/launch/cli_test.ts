import { assert, assertEquals, assertMatch, assertStringIncludes, assertThrows } from "@std/assert";
import { pathToFileURL } from "node:url";
import { HELP, parseCommandLine, UsageError } from "../../src/launch/cli_options.ts";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, run, runDeno, succeeded, tempDir } from "../support/subprocess.ts";

const CLI = ["run", "-A", "--no-config", repoPath("src/launch/cli.ts")];
// It lies under the checkout's deno.json, so its job runs in a second process.
const APP = repoPath("tests/launch/programs/commanded.ts");

const command = (args, options?) => runDeno([...CLI, ...args], options);

Deno.test("parseCommandLine() takes mpiexec's spellings, and leaves the app's arguments alone", () => {
  const expected = {
    app: "app.ts",
    args: ["-n", "9", "--help"],
    options: { ranks: 3, memoryAllocKinds: "cuda", timeout: 1500, tagOutput: true, trace: "a=b" },
    resolution: {},
  };
  for (
    const options of [
      "-n 3 --memory-alloc-kinds cuda --timeout 1.5 --tag-output --trace a=b",
      "-np 3 -memory-alloc-kinds cuda -timeout 1.5 -tag-output -trace a=b",
      "--np=3 --memory-alloc-kinds=cuda --timeout=1.5 --tag-output --trace=a=b --",
    ]
  ) assertEquals(parseCommandLine(`${options} app.ts -n 9 --help`.split(" ")), expected);
  assertEquals(parseCommandLine(["info"]), "info");
  assertEquals(parseCommandLine(["--", "info"]).app, "info");
});

Deno.test("parseCommandLine() names each mistake", () => {
  for (
    const [args, message] of [
      [[], "no program"],
      [["-n"], "-n needs a value"],
      [["-n", "app.ts"], '-n is "app.ts"'],
      [["-np", "0", "app.ts"], '-np is "0"'],
      [["-n", "2.5", "app.ts"], '-n is "2.5"'],
      [["--timeout", "-1", "app.ts"], '--timeout is "-1"'],
      [["--timeout=5s", "app.ts"], '--timeout is "5s"'],
      [["--tag-output=no", "app.ts"], "takes no value"],
      [["--hosts", "a", "app.ts"], "--hosts is not an option"],
      [["info", "more"], "info takes no arguments"],
    ]
  ) assertThrows(() => parseCommandLine(args), UsageError, message);
});

Deno.test("the command passes on more arguments than would fit in one", async () => {
  using directory = tempDir();
  const app = `${directory.path}/app.ts`,
    paths = Array.from({ length: 9000 }, (_, i) => `data/part-${i}.csv`);
  Deno.writeTextFileSync(`${directory.path}/deno.json`, "{}");
  Deno.writeTextFileSync(app, "export default (_, ...all) => console.log(all.length, all.at(-1));");
  assertEquals(
    succeeded(await command(["-n", "1", app, ...paths])).stdout,
    "9000 data/part-8999.csv\n",
  );
});

Deno.test("the manual lists every option of the help text", () => {
  const manual = Deno.readTextFileSync(repoPath("docs/command.md"));
  for (const flag of HELP.match(/(?<= )--?[a-zV][a-z-]*/g)) {
    assertStringIncludes(manual, `\`${flag}`);
  }
});

Deno.test("the command prints its help and the package's version, and refuses a missing app", async () => {
  const [help, version, missing] = await Promise.all(
    [["--help"], ["--version"], ["nothing.ts"]].map((args) => command(args)),
  );
  assertEquals(succeeded(help).stdout, `${HELP}\n`);
  const config = JSON.parse(Deno.readTextFileSync(repoPath("deno.json")));
  assertEquals(succeeded(version).stdout, `mpi4deno ${config.version}\n`);
  assertEquals(missing.code, 2);
  assertStringIncludes(missing.stderr, "nothing.ts: there is no such file");
});

Deno.test("mpi4deno info says what there is, and why anything is missing", async () => {
  const env = { MPI4DENO_LIBCUDART: "/no/libcudart.so", MPI4DENO_LIBMPI: "/no/libmpi.so" };
  const { stdout } = succeeded(await command(["info"], { env }));
  assertMatch(stdout, /^FFI +available/m);
  assertMatch(stdout, /^Huge pages +(available: \d+ MiB|not available: .)/m);
  assertMatch(stdout, /^CUDA +not available: .*\/no\/libcudart\.so/m);
  assertMatch(stdout, /^libmpi +not available: .*\/no\/libmpi\.so/m);

  const bare = succeeded(await runDeno(["run", ...CLI.slice(2), "info"]));
  assertEquals(bare.stdout.match(/not available: .*--allow-ffi/g).length, 4);
  assertMatch(bare.stdout, /^Waiting +ranks cannot yield without FFI/m);
});

Deno.test("the command passes its options to the job, and the rest to the rank function", async () => {
  using directory = tempDir();
  const options = ["-np", "3", "--tag-output", "--trace", "t.json", "-memory-alloc-kinds"];
  const args = [...options, "mpi:alloc_mem", APP, "report", "a b", "--help"];
  const { stdout, stderr } = succeeded(await command(args, { cwd: directory.path }));
  const kinds = "mpi,system,mpi:alloc_mem";
  const report = { ranks: 3, backend: "threads", kinds, rest: ["a b", "--help"] };
  assertEquals([stdout, stderr], [`[2] ${JSON.stringify(report)}\n`, ""]);
  assertStringIncludes(Deno.readTextFileSync(`${directory.path}/t.json`), '"allreduce"');
});

Deno.test("the command runs with --allow-read alone", async () => {
  const { stdout } = succeeded(
    await runDeno(["run", "--allow-read", ...CLI.slice(2), "-n", "2", APP, "report"]),
  );
  assertEquals(JSON.parse(stdout).ranks, 2);
});

Deno.test("the command prints a failure once, with its rank and only the user's frames", async () => {
  const { code, stderr } = await command(["-n", "3", APP, "throw"]);
  assertEquals(code, 1);
  assertMatch(stderr, /^mpi4deno: rank 2 failed: RangeError: the pivot is zero\n +at explode /);
  assertEquals(stderr.split("the pivot is zero").length, 2);
  assertStringIncludes(stderr, "E_PIVOT");
  const frames = stderr.match(/^ +at .*/gm);
  assertEquals(frames.filter((frame) => !frame.includes("commanded.ts")), []);
});

Deno.test("the command shows the user's line for an error from deep in the library", async () => {
  const { stderr } = await command(["-n", "2", APP, "truncate"]);
  assertMatch(
    stderr,
    /^mpi4deno: TRUNCATED on rank 0: .*\n +at main \(.*commanded\.ts:\d+:\d+\)\n$/,
  );
});

Deno.test("the command exits with an abort's code, and with 1 on a deadlock or a timeout", async () => {
  const [abort, deadlock, timeout] = await Promise.all([
    command(["-n", "2", APP, "abort"]),
    command(["-n", "2", APP, "deadlock"]),
    command(["-n", "2", "--timeout", "0.3", APP, "spin"]),
  ]);
  assertEquals([abort.code, deadlock.code, timeout.code], [7, 1, 1]);
  assertMatch(
    deadlock.stderr,
    /DEADLOCK[^]*rank 0 waits in recv\(source 1, tag 7\) at .*commanded\.ts/,
  );
  assertMatch(timeout.stderr, /TIMEOUT/);
});

for (const [signal, code] of [["SIGINT", 130], ["SIGTERM", 143], ["SIGKILL", 137]]) {
  Deno.test(`${signal} to the command stops every rank, even one that never calls again`, async () => {
    const child = new Deno.Command(Deno.execPath(), {
      args: [...CLI, "-n", "2", APP, "spin"],
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    const stdout = child.stdout.getReader();
    await stdout.read();
    child.kill(signal);
    // The pipes close only when the process that holds the ranks has gone.
    assertMatch(await new Response(child.stderr).text(), /^mpi4deno: stopped by .*\n$/);
    assert((await stdout.read()).done);
    assertEquals((await child.status).code, code);
  });
}

Deno.test("the command finds the app's import map from anywhere, or takes the one named", async () => {
  using directory = tempDir();
  const write = (name, text) => Deno.writeTextFileSync(`${directory.path}/${name}`, text);
  const mapTo = (word) => {
    const library = pathToFileURL(repoPath("mod.ts"));
    return JSON.stringify({
      imports: { library, word: `data:text/javascript,export default "${word}"` },
    });
  };
  Deno.mkdirSync(`${directory.path}/project/src`, { recursive: true });
  write("project/deno.jsonc", `// The app's own.\n${mapTo("found")}`);
  write("map.json", mapTo("named"));
  write(
    "project/src/app.ts",
    `import word from "word";
    import { Memory } from "library";
    if (import.meta.main) console.log("ran as the main module");
    export default (comm) => console.log(word, comm.bcast(Memory.alloc(Int8Array, 3)).length);`,
  );
  for (const [flags, word] of [[[], "found"], [["--import-map", "map.json"], "named"]]) {
    const outcome = await command([...flags, "-n", "1", "project/src/app.ts"], {
      cwd: directory.path,
    });
    assertEquals(succeeded(outcome).stdout, `${word} 3\n`);
  }
});

Deno.test("the command runs a job on a copy of the library that the app imports by URL", async () => {
  using directory = tempDir();
  await using server = Deno.serve(
    { hostname: "127.0.0.1", port: 0, onListen() {} },
    ({ url }) => new Response(Deno.readFileSync(repoPath(new URL(url).pathname.slice(1)))),
  );
  Deno.writeTextFileSync(
    `${directory.path}/app.ts`,
    `import { Communicator } from "http://127.0.0.1:${server.addr.port}/mod.ts";
    export default (comm) => console.log(comm instanceof Communicator);`,
  );
  const options = { cwd: directory.path, env: { DENO_DIR: `${directory.path}/cache` } };
  assertEquals(succeeded(await command(["-n", "1", "app.ts"], options)).stdout, "true\n");
});

for (const mpi of MPI_INSTALLS) {
  testUnless(mpi.missing, `the command runs under ${mpi.name}, with a trace per rank`, async () => {
    using directory = tempDir();
    const [mpiexec, ...flags] = mpi.mpiexec(2);
    const args = [Deno.execPath(), ...CLI, "--tag-output", "--trace", "t.json", APP, "report"];
    const { stdout } = succeeded(await run(mpiexec, [...flags, ...args], { cwd: directory.path }));
    assertMatch(stdout, /^\[1\] \{"ranks":2,"backend":"mpi"/);
    for (const rank of [0, 1]) {
      const trace = Deno.readTextFileSync(`${directory.path}/t.${rank}.json`);
      assertMatch(trace, new RegExp(`"rank ${rank}"[^]*"allreduce"`));
    }
  });
}
