// A request obliges the program to leave its buffers alone, and to see it end: by a wait, an await,
// a test that says so, or a cancellation. When it really ends is a matter of timing, so the
// obligation lasts until then, and a fault shows in every run.

import { backingOf } from "../memory/backing.ts";
import { checkLive, type Data, Memory, retain } from "../memory/memory.ts";
import { Region, selectionIn } from "../memory/region.ts";
import { jobStopped } from "../runtime/job.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { followRequest, type MpiRequest, onRequestEnd } from "../runtime/request.ts";
import { type Claim, Claims, held, intervalOf } from "./claims.ts";
import { fingerprint } from "./contents.ts";
import { misuse } from "./findings.ts";
import { actualKindOf, isCuda } from "./kinds.ts";
import { siteOf, stackAbove } from "./sites.ts";
import { StandIns } from "./stand_ins.ts";
import type { UserCall } from "./user_call.ts";

const NAMED = 8;

/** Each knows its place here. A Map that gained and lost an entry in every call would slow the collector. */
const open: Obligation[] = [];
onReset(() => open.splice(0).forEach((obligation) => obligation.place = -1));

const OBLIGATION = Symbol("obligation");
type Obliged = MpiRequest & { [OBLIGATION]?: Obligation };

const verbOf = ({ isWritten }: Claim) => isWritten ? "fills" : "reads";

/** Nonblocking calls copy a resizable buffer, so the program may do as it likes with one. */
const isResizable = (base: Data) =>
  ArrayBuffer.isView(base) && (base.buffer as ArrayBuffer).resizable;

function isFreed(base: Data): boolean {
  if (ArrayBuffer.isView(base)) return backingOf(base)?.freed ?? false;
  try {
    checkLive(base);
    return false;
  } catch {
    return true;
  }
}

/** A collective's input may lie anywhere in its `into`, as a gather's own slot does. */
const isInputInResult = (input: Claim, result: Claim) =>
  !input.isWritten && result.operand.path.at(-1) === "into" && !input.call.name.includes(".") &&
  !(input.operand.part instanceof Region || result.operand.part instanceof Region);

/** A call's own buffers may also be one and the same. Any other overlap is the library's to judge. */
function overlapsItself(claims: readonly Claim[]): boolean {
  const earlier = new Claims();
  return claims.some((claim) => {
    const counts = (other: Claim) =>
      (other.operand.part !== claim.operand.part || other.isWritten === claim.isWritten) &&
      !isInputInResult(other, claim);
    const found = earlier.conflictWith(claim, counts);
    earlier.add(claim);
    return found !== undefined;
  });
}

/** Throws if a call's buffers overlap those of a request, and either writes there. */
export function refuseOverlap(claims: readonly Claim[]): void {
  for (let i = 0; i < claims.length; i++) {
    const other = held.conflictWith(claims[i]!);
    if (other) throw overlapError(claims[i]!, other);
  }
}

function overlapError(claim: Claim, other: Claim): Error {
  const [deed, earlier] = [claim, other].map((each) => `${each.call} ${verbOf(each)}`);
  return misuse(
    `On rank ${rankState.rank}, ${deed} elements that the pending ${earlier}; wait for that request first, or use buffers that do not overlap`,
  );
}

/** Whether the elements of all of a call's buffers can be read, and told from each other. */
function areComparable(claims: readonly Claim[]): boolean {
  for (let i = 0; i < claims.length; i++) {
    const { base } = claims[i]!.selection;
    if (isResizable(base) || isCuda(actualKindOf(base))) return false;
  }
  return claims.length < 2 || !overlapsItself(claims);
}

export class Obligation {
  /** The arguments with which to make the call. */
  args: readonly unknown[];
  /** Its index among the open ones, or -1. */
  place = -1;
  readonly #claims: readonly Claim[];
  readonly #isCompared: boolean;
  #standIns: StandIns | undefined = undefined;
  #releases: (() => void)[] | undefined = undefined;
  #harmed: Claim | undefined = undefined;
  #ending: "well" | "badly" | undefined = undefined;

  /** `owner` is the object whose method is called. */
  constructor(
    readonly call: UserCall,
    readonly owner: unknown,
    args: readonly unknown[],
    claims: readonly Claim[],
  ) {
    this.args = args;
    this.#isCompared = areComparable(claims);
    this.#claims = this.#isCompared
      ? claims
      : claims.filter(({ selection }) => !isResizable(selection.base));
    if (!this.#isCompared) return;
    takeFingerprints(claims);
    this.#standIns = StandIns.forClaims(args, claims);
    if (this.#standIns) this.args = this.#standIns.args;
  }

  attachTo(request: Obliged): void {
    request[OBLIGATION] = this;
    this.place = open.push(this) - 1;
    for (let i = 0; i < this.#claims.length; i++) {
      const claim = this.#claims[i]!, { base } = claim.selection;
      held.add(claim);
      // Its block must not serve another buffer, which would then seem to overlap it.
      if (base instanceof Memory || backingOf(base)) (this.#releases ??= []).push(retain(base));
    }
    if (this.#standIns) followRequest(request, this);
    onRequestEnd(request, (failed) => this.#ending = failed ? "badly" : "well");
  }

  /** The first claim that the program has broken. */
  #findHarmed(): Claim | undefined {
    for (let i = 0; i < this.#claims.length && !this.#harmed; i++) {
      const claim = this.#claims[i]!;
      if (
        claim.freedAt || (this.#isCompared && fingerprint(claim.selection) !== claim.fingerprint)
      ) {
        this.#harmed = claim;
      }
    }
    return this.#harmed;
  }

  /** The request's last step. It runs in the middle of a poll, so a fault is kept until that is seen. */
  finish(result: unknown): unknown {
    if (this.#findHarmed()) return result;
    this.#standIns!.deliver();
    takeFingerprints(this.#claims);
    return this.#standIns!.restore(result);
  }

  /** What the program has done to the buffers, if anything. */
  describeHarm(): string | undefined {
    const claim = this.#findHarmed(), { rank } = rankState;
    if (!claim) return undefined;
    const buffer = `a buffer that the pending ${this.call} ${verbOf(claim)}`;
    return claim.freedAt
      ? `Rank ${rank}${siteOf(claim.freedAt)} freed ${buffer}`
      : `Rank ${rank} changed ${buffer}`;
  }

  /** The program has looked at the request, by calling `method`. */
  see(method?: unknown): void {
    if (this.place < 0 || this.#ending === undefined) return;
    if (this.#ending === "well" && this.#findHarmed() && !jobStopped()) this.#refuse(method);
    const last = open.pop()!;
    if (last !== this) (open[this.place] = last).place = this.place;
    this.place = -1;
    for (let i = 0; i < this.#claims.length; i++) held.delete(this.#claims[i]!);
    this.#releases?.forEach((release) => release());
    this.call.markSeen();
  }

  #refuse(method: unknown): never {
    const site = method ? siteOf(stackAbove(method)) : "",
      wait = site && `, before its wait${site}`;
    throw misuse(
      `${this.describeHarm()}${wait}; leave the buffer alone until the request has been waited for`,
    );
  }
}

function takeFingerprints(claims: readonly Claim[]): void {
  for (let i = 0; i < claims.length; i++) {
    claims[i]!.fingerprint = fingerprint(claims[i]!.selection);
  }
}

export const isOpen = (request: Obliged): boolean => (request[OBLIGATION]?.place ?? -1) >= 0;

/** The program has looked at what may be a request, by calling `method`. */
export function see(request: Obliged | undefined, method?: unknown): void {
  request?.[OBLIGATION]?.see(method);
  // An ended request that the program keeps must not keep its buffers.
  if (request?.[OBLIGATION]?.place === -1) request[OBLIGATION] = undefined;
}

/** For a call that completes all the requests that an object has given. */
export function seeAllOf(owner: unknown): void {
  for (const obligation of open.filter((each) => each.owner === owner)) obligation.see();
}

/** Throws if the rank has returned with a request that it never saw end. */
export function refuseForgotten(): void {
  if (open.length === 0) return;
  const some = open.slice(0, NAMED), rest = open.length - some.length;
  const lines = [
    `Rank ${rankState.rank} returned with ${
      open.length === 1 ? "a request" : `${open.length} requests`
    } that it neither completed nor cancelled`,
    ...new Set(some.map((obligation) => obligation.describeHarm() ?? String(obligation.call))),
    ...rest > 0 ? [`and ${rest} more`] : [],
    "Wait for each request, or cancel a receive that is not needed",
  ];
  throw misuse(lines.join("\n  "));
}

/** The fault is raised later, since a `using` block may be ending for an error that matters more. */
export function watchFreeing(): void {
  const { free } = Memory.prototype;
  function watched(this: Memory): void {
    const mayBeHeld = held.size > 0 && this.length > 0 && !isFreed(this);
    const interval = mayBeHeld && intervalOf(selectionIn("free", "a Memory", this));
    free.call(this);
    if (!interval) return;
    held.find(interval, (claim) => {
      if (isFreed(claim.selection.base)) claim.freedAt ??= stackAbove(watched);
      return false;
    });
  }
  Memory.prototype.free = watched;
}
