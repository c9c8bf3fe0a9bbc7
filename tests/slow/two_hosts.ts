// `deno task test:network`: jobs over TCP between two hosts, which are two network namespaces that
// this task makes, joins with a veth pair, and removes. It needs Linux, root, `ip` and `unshare`.
import { doesNotMatch, match, ok } from "node:assert/strict";
import { denoCommand, type Library, MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { run, succeeded, tempDir } from "../support/subprocess.ts";

const HOSTS = [1, 2].map((n) => ({ name: `mpi4deno-${Deno.pid}-${n}`, address: `10.77.0.${n}` }));
const [FIRST, SECOND] = HOSTS as [typeof HOSTS[0], typeof HOSTS[0]];
const DEVICE = "link0";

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

function launcherFlags(library: Library, shell: string, ranks: number): string[] {
  const hosts = HOSTS.map(({ address }) => `${address}:${ranks / 2}`).join();
  return library === OPEN_MPI
    ? [
      ...["--allow-run-as-root", "--host", hosts, "--bind-to", "none"],
      ...["--mca", "mpi_yield_when_idle", String(+(ranks > navigator.hardwareConcurrency))],
      ...["--mca", "plm_rsh_agent", shell, "--mca", "pml", "ob1", "--mca", "btl", "self,tcp"],
    ]
    : [
      ...["-hosts", hosts, "-localhost", FIRST.address, "-launcher", "rsh"],
      ...["-launcher-exec", shell, "-genv", "UCX_TLS", "tcp,self"],
    ];
}

async function testLibrary(library: Library, shell: string): Promise<void> {
  const jobOf = (ranks: number) => (script: string, ...args: string[]) => {
    const mpiexec = [
      library.install.bin("mpiexec"),
      ...launcherFlags(library, shell, ranks),
      "-n",
      String(ranks),
    ];
    const words = [...mpiexec, ...denoCommand(script, args)].map((word) => `'${word}'`);
    return run(shell, [FIRST.address, "exec", ...words], { deadlineMs: 90_000 });
  };
  const job = jobOf(2);
  const show = (text: string) => console.log(`${library.name}: ${text.trim()}`);

  const { stdout } = succeeded(await job("tests/mpi/programs/two_hosts.ts"));
  match(stdout, new RegExp(`${FIRST.name} and ${SECOND.name}`));
  show(stdout);

  // Two ranks on each host, so that a window spans both shared memory and the network.
  const placed = succeeded(await jobOf(4)("tests/mpi/programs/two_hosts.ts")).stdout;
  match(placed, RegExp(`^(${FIRST.name} has 0,1; ){2}(${SECOND.name} has 2,3\\b.*){2}`));
  const only = "--only=window|atomic|exclusive|allocShared|subset";
  show(succeeded(await jobOf(4)("tests/conformance/main.ts", "--depth=0", only)).stdout);

  const before = await bytesOnLink();
  const suite = succeeded(await job("tests/conformance/main.ts", "--depth=0"));
  doesNotMatch(suite.stderr, /warning/);
  show(suite.stdout);
  const megabytes = (await bytesOnLink() - before) / 1e6;
  ok(megabytes > 10, `Only ${megabytes} MB crossed the link`);
  show(`${megabytes.toFixed(0)} MB crossed the link`);

  show(succeeded(await job("tests/fuzz/main.ts", "--steps=2000", "--max-bytes=300000")).stdout);

  const mismatch = await job("tests/mpi/programs/faulty.ts", "both wait");
  ok(mismatch.code !== 0 && mismatch.stderr.includes("MISMATCH"), mismatch.stderr);

  const table = "tests/check/programs/table.ts";
  const { stderr } = await job(table, "", "every rank sends a long message first");
  match(stderr, /DEADLOCK.*(\n {2}rank \d waits in send.* at deadlocks.*){2}/);
  show("the checker found a cycle of sends across the hosts");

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
