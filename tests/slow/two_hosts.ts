// `deno task test:network`: jobs over TCP between two hosts, which are two network namespaces that
// this task makes, joins with a veth pair, and removes. It needs Linux, root, `ip` and `unshare`.
import { doesNotMatch, equal, match, ok } from "node:assert/strict";
import { denoCommand, type Library, MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { run, succeeded, tempDir } from "../support/subprocess.ts";

const HOSTS = [1, 2].map((n) => ({ name: `mpi4deno-${Deno.pid}-${n}`, address: `10.77.0.${n}` }));
const [FIRST, SECOND] = HOSTS as [typeof HOSTS[0], typeof HOSTS[0]];
const DEVICE = "link0";
/** Between hosts, MPICH does not say how long a message was that outgrew a posted receive. */
const NEEDS_BOTH_LENGTHS = "a message longer than its target is TRUNCATED";

/** Stands in for ssh: drops its options, and runs the command on the host of that address. */
const REMOTE_SHELL = `#!/bin/sh
while [ "\${1#-}" != "$1" ]; do shift; done
case $1 in
${HOSTS.map(({ name, address }) => `  ${address}) host=${name} ;;`).join("\n")}
  *) echo "There is no host $1" >&2; exit 1 ;;
esac
shift
exec ip netns exec $host unshare --uts sh -c "echo $host > /proc/sys/kernel/hostname; $*"
`;

async function ip(...args: string[]): Promise<string> {
  return succeeded(await run("ip", args)).stdout;
}

async function makeHosts(cleanUp: AsyncDisposableStack): Promise<void> {
  for (const { name } of HOSTS) {
    await ip("netns", "add", name);
    cleanUp.defer(async () => void await ip("netns", "delete", name));
  }
  const far = ["peer", "name", DEVICE, "netns", SECOND.name];
  await ip("-n", FIRST.name, "link", "add", DEVICE, "type", "veth", ...far);
  for (const { name, address } of HOSTS) {
    await ip("-n", name, "address", "add", `${address}/24`, "dev", DEVICE);
    for (const device of ["lo", DEVICE]) await ip("-n", name, "link", "set", device, "up");
  }
}

async function bytesOnLink(): Promise<number> {
  const [{ stats64 }] = JSON.parse(await ip("-n", FIRST.name, "-j", "-s", "link", "show", DEVICE));
  return stats64.rx.bytes + stats64.tx.bytes;
}

function launcherFlags(library: Library, shell: string): string[] {
  const hosts = HOSTS.map(({ address }) => address).join();
  return library === OPEN_MPI
    ? [
      ...["--allow-run-as-root", "--host", hosts, "--bind-to", "none"],
      ...["--mca", "plm_rsh_agent", shell, "--mca", "pml", "ob1", "--mca", "btl", "self,tcp"],
    ]
    : [
      ...["-hosts", hosts, "-localhost", FIRST.address, "-launcher", "rsh"],
      ...["-launcher-exec", shell, "-genv", "UCX_TLS", "tcp,self"],
    ];
}

async function testLibrary(library: Library, shell: string): Promise<void> {
  const jobWith = (flags: string[], script: string, ...args: string[]) => {
    const mpiexec = [
      library.install.bin("mpiexec"),
      ...launcherFlags(library, shell),
      ...flags,
      "-n",
      "2",
    ];
    const words = [...mpiexec, ...denoCommand(script, args)].map((word) => `'${word}'`);
    return run(shell, [FIRST.address, "exec", ...words], { deadlineMs: 90_000 });
  };
  const job = (script: string, ...args: string[]) => jobWith([], script, ...args);
  const show = (text: string) => console.log(`${library.name}: ${text.trim()}`);

  const { stdout } = succeeded(await job("tests/mpi/programs/two_hosts.ts"));
  match(stdout, new RegExp(`${FIRST.name} and ${SECOND.name}`));
  show(stdout);

  const before = await bytesOnLink();
  const only = library === MPICH ? `--only=^(?!${NEEDS_BOTH_LENGTHS})` : "--only=.";
  if (library === MPICH) show(`left out, as docs/clusters.md explains: ${NEEDS_BOTH_LENGTHS}`);
  const remedy = library === MPICH ? ["-genv", "UCX_RNDV_THRESH", "0"] : [];
  const suite = succeeded(await jobWith(remedy, "tests/conformance/main.ts", "--depth=0", only));
  doesNotMatch(suite.stderr, /warning/);
  show(suite.stdout);
  const megabytes = (await bytesOnLink() - before) / 1e6;
  ok(megabytes > 10, `Only ${megabytes} MB crossed the link`);
  show(`${megabytes.toFixed(0)} MB crossed the link`);

  // This case's receive is posted before its message is sent, so it ends under any library.
  const early = succeeded(await job("tests/conformance/main.ts", "--depth=0", "--only=^test"));
  const isAtRisk = library === MPICH && (await library.install.version()).startsWith("5.0.");
  equal(early.stderr.includes("name the source, or set UCX_RNDV_THRESH=0"), isAtRisk);

  for (const how of ["throw", "kill"]) {
    const { code, stderr } = await job("tests/mpi/programs/failure.ts", how);
    ok(code !== 0 && (how === "kill" || stderr.includes("the mesh is inside out")), stderr);
    show(`after a ${how} on the far host, the job exited with ${code}`);
  }
}

const missing = OPEN_MPI.missing ?? MPICH.missing ?? (Deno.uid() !== 0 && "it needs root");
if (missing) {
  console.error(`Cannot test two hosts: ${missing}`);
  Deno.exit(1);
}
using directory = tempDir();
await using cleanUp = new AsyncDisposableStack();
// Ctrl-C reaches the job, whose failure then removes the namespaces.
Deno.addSignalListener("SIGINT", () => {});
const shell = `${directory.path}/remote_shell`;
await Deno.writeTextFile(shell, REMOTE_SHELL, { mode: 0o755 });
await makeHosts(cleanUp);
for (const library of [OPEN_MPI, MPICH]) await testLibrary(library, shell);
