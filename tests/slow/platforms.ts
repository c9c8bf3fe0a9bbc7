// `deno task test:platforms [windows] [arm64]`: Deno's other builds, under Wine and qemu. It needs
// x86-64 Debian, npm, user namespaces and 3 GB under .cache/.
import { repoPath, run, succeeded, tempDir } from "../support/subprocess.ts";

const TOP = repoPath(".cache/platforms"), VERSION = Deno.version.deno;
const deadlineMs = 30 * 60_000;

const EMULATORS: Record<string, string[]> = {
  windows: [repoPath("tests/platforms/wine.sh"), TOP, `${TOP}/deno-win32-x64-${VERSION}/deno.exe`],
  arm64: [
    ...[`${TOP}/debian/usr/bin/qemu-aarch64`, "-L", `${TOP}/debian/usr/aarch64-linux-gnu`],
    `${TOP}/deno-linux-arm64-glibc-${VERSION}/deno`,
  ],
};

const SUITE = "tests/conformance/main.ts", SLICE = "--depth=0";
const FILES = "tests/platforms/programs/files.ts";
const ASSERTIONS = "--import-map=tests/support/import_map.json";

/** A name, and the arguments of `deno run`. */
function runsOn(platform: string, directory: string): [string, ...string[]][] {
  // Under qemu the command cannot start a second Deno.
  const forCommand = platform === "arm64" ? ["-R", "-E", "--allow-ffi"] : ["-A"];
  return [
    ["mpi4deno info", "-A", "src/launch/cli.ts", "info"],
    ["conformance with FFI", "-A", SUITE, "--ranks=2,3", SLICE],
    ["conformance without FFI", "-R", "-E", SUITE, "--ranks=2", SLICE],
    [
      "conformance on Memory, with a trace",
      ...["-A", "--v8-flags=--expose-gc", SUITE, "--ranks=2", SLICE, "--kinds=mpi:alloc_mem"],
      `--trace=${directory}/trace.json`,
    ],
    ["lines, ordered writes and .npy files", "-A", FILES, directory],
    ["file views", "-A", "tests/io/programs/random_views.ts", directory, "20", "2"],
    ["a pool's tasks", "-A", "examples/checksums.ts", "ffi/platforms", "2"],
    ["the command", ...forCommand, "src/launch/cli.ts", "-n", "2", "examples/hello.ts"],
    ...platform === "windows"
      ? [["committed memory", "-A", "tests/platforms/programs/windows_memory.ts"]]
      : [],
  ];
}

const platforms = Deno.args.length > 0 ? Deno.args : Object.keys(EMULATORS);
const unknown = platforms.find((platform) => !(platform in EMULATORS));
if (unknown) throw new RangeError(`Cannot test on ${unknown}: pass windows or arm64`);
succeeded(await run(repoPath("tests/platforms/install.sh"), [TOP, VERSION], { deadlineMs }));

for (const platform of platforms) {
  using directory = tempDir();
  for (const [name, ...args] of runsOn(platform, directory.path)) {
    const command = [...EMULATORS[platform], "run", "--no-lock", ASSERTIONS, ...args];
    const { code, stdout, stderr, elapsedMs } = await run("nice", command, { deadlineMs });
    const seconds = (elapsedMs / 1000).toFixed(0);
    console.log(`${code === 0 ? "ok" : "FAILED"}: ${name} on ${platform} (${seconds} s)`);
    if (stdout + stderr) console.log((stdout + stderr).trimEnd().replace(/^(?=.)/gm, "    "));
    if (code !== 0) Deno.exitCode = 1;
  }
}
