// What a seed of the fault injection stands for.
import { Random } from "../../support/random.ts";
import { codeOf, FAULTS } from "./faults.ts";

/** Faults after which a pool goes on. The others get a launch of their own, which costs more. */
const RECOVERABLE = ["throw", "throw", "throw", "abort", "let an MpiError escape"];
/** Those that are over when they return, which is all that `combine` can do. */
const SYNCHRONOUS = [...RECOVERABLE, "throw a string", "Deno.exit"];
/** A module that loads has no communicator. */
const WHILE_LOADING = Object.keys(FAULTS).filter((name) => name !== "abort" && name !== "signal");

/** What else goes wrong while the first failure is reported. */
export const SECOND_FAULTS = [
  "another rank throws in the same step",
  "the others throw when they are told",
  "the others abort when they are told",
  "the signal fires",
  "the error's getters throw",
  "the error's getters overflow the stack",
];

function faultsOf(scene: string, inPool: boolean): string[] {
  if (scene === "start-up") return [...WHILE_LOADING, "stop", "stop", "stop"];
  if (scene === "reporting") return ["throw"];
  if (scene === "combine") return inPool ? RECOVERABLE : SYNCHRONOUS;
  return [...inPool ? RECOVERABLE : Object.keys(FAULTS), "mismatch", "stop"];
}

export function planTrial(seed: number) {
  const random = new Random(seed), ranks = random.pick([2, 3, 5]);
  const scene = random.chance(0.015)
    ? "start-up"
    : random.pick(["calls", "calls", "awaiting", "files", "combine", "reporting"]);
  const inPool = scene !== "start-up" && random.chance(0.98);
  const deadlocks = ["calls", "awaiting", "files"].includes(scene) && random.chance(0.015);
  const fault = deadlocks ? "deadlock" : random.pick(faultsOf(scene, inPool));
  const second = scene === "reporting" ? random.pick(SECOND_FAULTS) : undefined;
  const [victim, step] = [random.int(0, ranks - 1), random.int(0, 11)];
  const delayMs = random.float() * (scene === "start-up" ? 80 : 10);
  return { seed, ranks, scene, inPool, fault, second, victim, step, delayMs };
}

export type Plan = ReturnType<typeof planTrial>;

/** The rank that fails beside the victim, if one does. */
export function accompliceOf({ second, victim, ranks }: Plan): number | undefined {
  return second === SECOND_FAULTS[0] ? (victim + 1) % ranks : undefined;
}

/** What is wrong with the error that a trial ended with, if anything. */
export function problemWith(error, plan: Plan): string | undefined {
  const { fault, second, victim } = plan;
  if (second === "the signal fires" && error.code === "ABORTED") return;
  const code = { stop: "ABORTED", mismatch: "MISMATCH", deadlock: "DEADLOCK" }[fault] ??
    codeOf(fault);
  if (error.code !== code) return `is not ${code}`;
  const hasCulprit = fault in FAULTS && fault !== "signal";
  if (hasCulprit && ![victim, accompliceOf(plan) ?? victim].includes(error.rank)) {
    return "names the wrong rank";
  }
  if (fault === "throw" && error.cause?.code !== "E_FULL") return "has the wrong cause";
}
