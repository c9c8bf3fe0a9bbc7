// The checker's whole table on each back end, and then right programs of every other kind with it on.
//
//   deno task test:check [--on=threads,openmpi,mpich] [--only=REGEX] [--verbose]
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { RANKS } from "../check/programs/kit.ts";
import {
  assertDiagnosed,
  CASES,
  TABLE,
  type Verdict,
  verdictsOnThreads,
  verdictUnder,
} from "../check/verdicts.ts";
import { MPICH, OPEN_MPI } from "../mpi/libraries.ts";
import { repoPath, runScript, succeeded, tempDir } from "../support/subprocess.ts";

const { values } = parseArgs({
  args: Deno.args,
  options: { on: { type: "string" }, only: { type: "string" }, verbose: { type: "boolean" } },
});
const cases = CASES.filter(({ file, name }) => RegExp(values.only ?? "").test(`${file} ${name}`));
const options = { env: { MPI4DENO_CHECK: "1" }, deadlineMs: 900_000 };

for (const id of (values.on ?? "threads,openmpi,mpich").split(",")) {
  const library = { openmpi: OPEN_MPI, mpich: MPICH }[id], label = library?.name ?? "Threads";
  if (library?.missing) {
    console.log(`${label}: skipped, since ${library.missing}`);
    continue;
  }
  const verdicts: Verdict[] = library ? [] : await verdictsOnThreads(cases);
  let diagnosed = 0;
  for (const [i, each] of cases.entries()) {
    const verdict = verdicts[i] ??= await verdictUnder(library, each);
    if (values.verbose) console.log(`${each.name}\n  ${verdict.text}`);
    try {
      assertDiagnosed(each, verdict);
      diagnosed++;
    } catch (error) {
      console.log(error.message);
      Deno.exitCode = 1;
    }
  }
  const slowest = Math.max(...verdicts.map(({ ms }) => ms || 0)) / 1000;
  console.log(
    `${label}: ${diagnosed} of ${cases.length} diagnosed, the slowest in ${slowest.toFixed(1)} s`,
  );
  if (values.only) continue;

  const run = async (script: string, args: string[], ranksOption: string[] = []) => {
    const { stdout, stderr } = succeeded(
      await (library
        ? library.job(RANKS, script, args, options)
        : runScript(repoPath(script), [...args, ...ranksOption], options)),
    );
    assert.deepEqual(stderr, "");
    return stdout;
  };
  using directory = tempDir();
  await run(TABLE, [`${directory.path}/file`]);
  const ranks = [`--ranks=${RANKS}`];
  assert.match(await run("tests/conformance/main.ts", ["--depth=0"], ranks), /cases passed/);
  assert.match(
    await run("tests/fuzz/main.ts", ["--steps=2000", "--max-bytes=40000"], ranks),
    /steps passed/,
  );
  console.log(
    `${label}: no report on the right programs, the conformance suite or a random program`,
  );
}

if (!values.only && !MPICH.missing && (values.on ?? "mpich").includes("mpich")) {
  const hosts = ["-launcher", "fork", "-localhost", "127.0.0.1", "-hosts", "127.0.0.2,127.0.0.3"];
  const command = [...hosts, "-genv", "UCX_TLS", "posix,self"];
  const { stderr } = await MPICH.job(9, TABLE, ["", "every rank sends a long message first"], {
    command,
  });
  assert.match(
    stderr,
    /9 wait in a cycle.*\n {2}ranks 0-8 wait in send\(dest rank \+ 1, tag 0\) at deadlocks/,
  );
  console.log("MPICH: a ring of nine ranks on two simulated hosts is told of in one line");
}
