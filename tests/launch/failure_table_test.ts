// Every row of the failure table, with the failing rank first, in the middle and last, during small
// and large transfers, with and without FFI. One process runs all the jobs of one permission set.
import { assert, assertEquals, assertLess, assertMatch, assertObjectMatch } from "@std/assert";
import { assertStringIncludes } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";
import { PASSED } from "./programs/failures.ts";
import { codeOf, FAULTS } from "./programs/faults.ts";

const PROGRAM = new URL("./programs/failures.ts", import.meta.url);
const RANKS = [0, 1, 2];
const LENGTHS = [3, 300_000];

const DEADLINES = { fault: 1000, bystander: 1000, abandoned: 2000, crossed: 2000 };

const othersThan = (...ranks: number[]) => RANKS.filter((rank) => !ranks.includes(rank));

/** Cycles through the variants and through the six pairs of victim and length. */
function matrix(row: string, variants: string[], shift: number, count = 6) {
  return Array.from({ length: Math.max(count, variants.length) }, (_, i) => {
    const victim = (i + shift) % 3;
    return {
      row,
      how: variants[i % variants.length],
      victim,
      length: LENGTHS[(i + shift) % 2],
      withinMs: DEADLINES[row],
      waiting: { fault: othersThan(victim), bystander: [(victim + 2) % 3] }[row],
    };
  });
}

/** Stages of lanes. A launch costs far more than a call, so a pool serves where it can recover. */
function plan(shift: number) {
  const leftovers = [
    ...matrix("leftover", ["irecv"], shift),
    ...matrix("leftover", ["isend"], shift),
    ...matrix("leftover", ["send"], 0, 1),
  ].map((scenario, i) => ({ ...scenario, tag: 9000 + i }));
  const mismatches = matrix(
    "mismatch",
    ["operation", "root", "type", "length", "reduction"],
    shift,
  );
  const abandoned = matrix("abandoned", ["recv", "ssend", "probe", "irecv", "allreduce"], shift);
  const crossed = matrix("crossed", ["recv", "ssend", "irecv"], shift);
  const late = matrix("late", ["recv", "ssend", "allreduce", "await"], shift);
  const slow = matrix("slow", ["computes", "sleeps", "awaits", "awaits a request"], shift, 4);
  const recoverable = ["throw", "abort", "signal"].flatMap((how) => matrix("fault", [how], shift));
  const launched = [
    ...matrix("fault", Object.keys(FAULTS), shift),
    ...matrix("bystander", ["sleeps", "awaits"], shift, 5),
    ...[mismatches[shift], abandoned[shift], ...leftovers.splice(-2)],
  ];
  const lanes = [
    { scenarios: launched },
    { inPool: true, scenarios: [...recoverable, ...mismatches, ...abandoned, ...crossed] },
    { inPool: true, scenarios: [...slow, ...leftovers] },
    { inPool: true, timeout: 600, scenarios: late },
  ];
  // This rank takes a core until the process ends.
  return [lanes, [{ scenarios: matrix("bystander", ["spins"], shift + 5, 1) }]];
}

function lineOf(call: string): string {
  const lines = Deno.readTextFileSync(PROGRAM).split("\n");
  return `failures.ts:${lines.findIndex((line) => line.endsWith(`// line of ${call}`)) + 1}`;
}

function assertDiskError(cause) {
  assertObjectMatch(cause, { name: "DiskError", message: "The disk is full", code: "E_FULL" });
  assertMatch(cause.stack, /at .*breakDown .*faults\.ts:\d+/);
}

/** The line of a deadlock report for ranks that wait in the same call. */
function waitLine(ranks: number[], call: string, peer: number): RegExp {
  const who = ranks.length > 1 ? `ranks ${ranks.join("(, |-)")} wait` : `rank ${ranks} waits`;
  const details = call === "allreduce" ? ".*" : `.*(source|dest) ${peer}, tag 7.*`;
  return RegExp(
    `^ *${who} in .*${call.replace(/^i/, "i?")}\\(${details}\\).* at ${lineOf(call)}$`,
    "m",
  );
}

const CHECKS = {
  "a rank that fails or aborts stops the job, with the original error": {
    fault({ how, victim }, { error }) {
      assertObjectMatch(error, { isMpiError: true, code: codeOf(how) });
      assertEquals(error.rank, how === "signal" ? undefined : victim);
      if (how === "throw a string") assertEquals(error.cause, "just words");
      else if (/^(throw|unhandled)/.test(how)) assertDiskError(error.cause);
      else if (how.endsWith(".exit")) assertStringIncludes(error.message, "exit");
      else if (how === "close") assertStringIncludes(error.message, "close");
      else if (how === "abort") assertStringIncludes(error.message, "42");
    },
  },
  "a rank that never calls the library again does not delay the rejection": {
    bystander({ victim }, { error }) {
      assertObjectMatch(error, { code: "RANK_FAILED", rank: victim });
      assertDiskError(error.cause);
    },
  },
  "ranks that disagree on a collective are a MISMATCH that names both": {
    mismatch({ how, victim, length }, { error }) {
      assertEquals(error.code, "MISMATCH");
      const named = [...error.message.matchAll(/rank (\d)/g)].map(([, rank]) => Number(rank));
      assert(new Set(named).size === 2 && named.includes(victim));
      for (const text of PASSED(length)[how]) assertStringIncludes(error.message, text);
    },
  },
  "a DEADLOCK lists each rank's call, peer, tag and line": {
    abandoned({ how, victim }, { error }) {
      assertEquals(error.code, "DEADLOCK");
      assertMatch(error.message, RegExp(`rank ${victim} has returned`));
      assertMatch(error.message, waitLine(othersThan(victim), how, victim));
    },
    crossed({ how, victim }, { error }) {
      assertEquals(error.code, "DEADLOCK");
      assertMatch(error.message, waitLine([victim], how, (victim + 1) % 3));
      assertMatch(error.message, waitLine(othersThan(victim), "allreduce", victim));
    },
  },
  "a rank that computes, sleeps or awaits is not deadlocked": {
    slow: ({ victim }, { results }) => assertEquals(results, [victim, victim, victim]),
  },
  "a TIMEOUT names the rank that had not arrived": {
    late({ victim }, { error }) {
      assertEquals(error.code, "TIMEOUT");
      assertMatch(error.message, RegExp(`600 ms.*: rank ${victim} had not arrived`));
    },
  },
  "pending requests and unreceived messages are a warning that names them": {
    leftover({ victim, tag }, { results }, stderr) {
      assertEquals(results.length, 3);
      const warnings = stderr.split(/^(?=\S)/m).filter((text) => text.includes(`tag ${tag}`));
      assertMatch(warnings.join(), RegExp(`(rank|source) ${victim}\\b`, "i"));
    },
  },
};

for (const [shift, [label, flags]] of [["with FFI", ["-A"]], ["without FFI", ["-R"]]].entries()) {
  Deno.test(`the failure table, ${label}`, async (t) => {
    const stages = plan(shift);
    const stdin = JSON.stringify(stages);
    const { stdout, stderr } = succeeded(
      await runScript(PROGRAM, [], { flags, stdin, deadlineMs: 240_000 }),
    );
    const outcomes = stdout.trim().split("\n").map((line) => JSON.parse(line));
    assertEquals(outcomes.length, stages.flat().flatMap(({ scenarios }) => scenarios).length);

    for (const [name, rows] of Object.entries(CHECKS)) {
      await t.step(name, () => {
        const problems = outcomes.filter(({ scenario }) => scenario.row in rows).flatMap(
          (outcome) => {
            try {
              rows[outcome.scenario.row](outcome.scenario, outcome, stderr);
              if (outcome.scenario.withinMs) assertLess(outcome.delayMs, outcome.scenario.withinMs);
              assertEquals(outcome.unaborted, [], "these waiting ranks did not get ABORTED");
              return [];
            } catch ({ message }) {
              return [`${JSON.stringify(outcome.scenario)}: ${message}\n${outcome.error?.message}`];
            }
          },
        );
        assert(problems.length === 0, problems.join("\n\n"));
      });
    }
    await t.step("nothing else is printed", () => {
      assertEquals(stderr.split(/^(?=\S)/m).filter((text) => !/tag 90\d\d/.test(text)), []);
    });
  });
}
