// Every row of the failure table, with the failing rank first, in the middle and last, during small
// and large transfers, with and without FFI. One process runs all the jobs of one permission set.
import { assert, assertEquals, assertLess, assertMatch, assertObjectMatch } from "@std/assert";
import { assertStringIncludes } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";
import { codeOf, FAULTS } from "./programs/faults.ts";

const PROGRAM = new URL("./programs/failures.ts", import.meta.url);
const RANKS = [0, 1, 2];
const LENGTHS = [3, 300_000];

const DEADLINES = { fault: 1000, bystander: 1000, abandoned: 2000, crossed: 2000 };

const othersThan = (...ranks: number[]) => RANKS.filter((rank) => !ranks.includes(rank));

/** Puts each variant at `places` of the six pairs of victim and length, and uses all six. */
function matrix(row: string, variants: string[], places: number, shift: number) {
  return Array.from({ length: Math.max(6, variants.length * places) }, (_, i) => ({
    row,
    how: variants[Math.floor(i / places) % variants.length],
    withinMs: DEADLINES[row],
    victim: (i + shift) % 3,
    length: LENGTHS[(i + shift) % 2],
  }));
}

function plan(shift: number) {
  const faults = matrix("fault", Object.keys(FAULTS), 2, shift)
    .map((scenario) => ({ ...scenario, waiting: othersThan(scenario.victim) }));
  const mismatches = matrix(
    "mismatch",
    ["operation", "root", "type", "length", "reduction"],
    1,
    shift,
  );
  const leftovers = matrix("leftover", ["irecv", "isend"], 3, shift)
    .concat({ row: "leftover", how: "send", victim: shift, length: 3 })
    .map((scenario, i) => ({ ...scenario, tag: 9000 + i }));
  const asleep = [
    ...matrix("abandoned", ["recv", "ssend", "probe", "irecv", "allreduce"], 1, shift),
    ...matrix("crossed", ["recv", "ssend", "irecv"], 1, shift),
    ...matrix("late", ["recv", "ssend", "allreduce", "await"], 1, shift)
      .map((scenario) => ({ ...scenario, timeout: 600 })),
  ];
  const slow = matrix("slow", ["computes", "sleeps", "awaits", "awaits a request"], 1, shift);
  const bystanders = matrix("bystander", ["sleeps", "awaits"], 1, shift)
    .concat({ row: "bystander", how: "spins", withinMs: 1000, victim: shift, length: 3 })
    .map((scenario) => ({ ...scenario, waiting: [(scenario.victim + 2) % 3] }));
  return [
    { atOnce: 1, scenarios: [...faults, ...mismatches, ...leftovers] },
    { atOnce: 8, scenarios: [...slow.slice(0, 4), ...asleep] },
    { atOnce: 1, scenarios: bystanders },
  ];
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
      const passed = {
        operation: ["reduce", "gather"],
        root: ["root 0", "root 1"],
        type: ["Float32Array", "Int32Array"],
        length: [`${length}`, `${length + 1}`],
        reduction: ["sum", "max"],
      };
      for (const text of passed[how]) assertStringIncludes(error.message, text);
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
    const groups = plan(shift);
    const stdin = JSON.stringify(groups);
    const { stdout, stderr } = succeeded(await runScript(PROGRAM, [], { flags, stdin }));
    const outcomes = stdout.trim().split("\n").map((line) => JSON.parse(line));
    assertEquals(outcomes.length, groups.flatMap(({ scenarios }) => scenarios).length);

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
