// What became of a check, in a form that the report can print.
import { attempt, type Outcome } from "./attempt.ts";
import type { Check } from "./checks.ts";

export interface Failure extends Outcome {
  /** The conformance case, if it was one. */
  readonly part?: string;
}

export interface Result {
  /** Such as "58 of 60 cases". */
  readonly detail: string;
  readonly output: string;
  readonly failures: readonly Failure[];
}

export async function runWhole(check: Check, deadline: number): Promise<Result> {
  const outcome = await attempt(check, deadline), { output, problem } = outcome;
  return { detail: problem ?? "", output, failures: problem ? [outcome] : [] };
}

/** How `--verbose` reports a case that has passed. */
const PASSED = /^ *\d+ ms {2}(.*)\n/gm;

/** The conformance suite stops at a failure, so it is started again at the case after that one. */
export async function runCases(check: Check, cases: string[], deadline: number): Promise<Result> {
  const failures: Failure[] = [];
  let left = cases, passed = 0;
  while (left.length > 0 && performance.now() < deadline) {
    const only = `--only=^(${left.map((name) => RegExp.escape(name)).join("|")})$`;
    const args = [...check.args ?? [], only, "--verbose"];
    const { output, problem } = await attempt({ ...check, args }, deadline);
    const done = new Set(Array.from(output.matchAll(PASSED), ([, name]) => name));
    passed += done.size;
    const [part, ...rest] = left.filter((name) => !done.has(name));
    if (problem || part) {
      const text = output.replace(PASSED, "");
      failures.push({ part, problem: problem ?? "it was not run", output: text });
    }
    left = rest;
  }
  if (left.length > 0) {
    failures.push({ problem: "no time was left for these cases", output: left.join("\n") });
  }
  return { detail: `${passed} of ${cases.length} cases`, output: "", failures };
}
