// A request obliges the program to leave its buffers alone, and to see it end: by a wait, an await,
// a test that says so, or a cancellation. When it really ends is a matter of timing, so the
// obligation lasts until then, and a fault shows in every run.

import { backingOf } from "../memory/backing.ts";
import { checkLive, type Data, Memory, retain } from "../memory/memory.ts";
import { selectionIn } from "../memory/region.ts";
import { jobStopped } from "../runtime/job.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { followRequest, type MpiRequest, onRequestEnd } from "../runtime/request.ts";
import { type Claim, Claims, held, intervalOf } from "./claims.ts";
import { fingerprint } from "./contents.ts";
import { misuse } from "./findings.ts";
import { actualKindOf, isCuda } from "./kinds.ts";
import type { Operand } from "./operands.ts";
import { siteOf, type Stack, stackAbove } from "./sites.ts";
import { StandIns } from "./stand_ins.ts";
import type { UserCall } from "./user_call.ts";

const NAMED = 8;

const open = new Map<MpiRequest, Obligation>();
/** Where the program freed the memory that a call held. */
const freedUnder = new WeakMap<UserCall, Stack>();
onReset(() => open.clear());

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

/** A call's own buffers may be one and the same. Any other overlap is the library's to judge. */
function overlapsItself(claims: readonly Claim[]): boolean {
  if (claims.length < 2) return false;
  const earlier = new Claims();
  return claims.some((claim) => {
    const counts = (other: Claim) =>
      other.operand.part !== claim.operand.part || other.isWritten === claim.isWritten;
    const found = earlier.conflictWith(claim, counts);
    earlier.add(claim);
    return found !== undefined;
  });
}

/** Throws if a call's buffers overlap those of a request, and either writes there. */
export function refuseOverlap(claims: readonly Claim[]): void {
  for (const claim of claims) {
    const other = held.conflictWith(claim);
    if (!other) continue;
    throw misuse(
      `On rank ${rankState.rank}, ${claim.call} ${
        verbOf(claim)
      } elements that the pending ${other.call} ${
        verbOf(other)
      }; wait for that request first, or use buffers that do not overlap`,
    );
  }
}

export class Obligation {
  /** The arguments with which to make the call. */
  readonly args: readonly unknown[];
  readonly #claims: readonly Claim[];
  /** Those whose elements can be compared, and their fingerprints. */
  readonly #watched: readonly Claim[];
  #fingerprints: number[];
  readonly #standIns: StandIns | undefined;
  #releases: (() => void)[] | undefined = undefined;
  #changed: Claim | undefined = undefined;
  #ending: "well" | "badly" | undefined = undefined;

  /** `owner` is the object whose method is called. */
  constructor(
    readonly call: UserCall,
    readonly owner: unknown,
    args: readonly unknown[],
    claims: readonly Claim[],
  ) {
    this.#claims = claims.filter(({ selection }) => !isResizable(selection.base));
    const isOnHost = this.#claims.every(({ selection }) => !isCuda(actualKindOf(selection.base)));
    const isWhole = this.#claims.length === claims.length;
    this.#watched = isOnHost && isWhole && !overlapsItself(claims) ? claims : [];
    this.#fingerprints = this.#watched.map(({ selection }) => fingerprint(selection));
    const filled: Operand[] = [];
    for (const { operand, isWritten } of this.#watched) {
      if (isWritten && filled.at(-1) !== operand) filled.push(operand);
    }
    this.#standIns = filled.length > 0 ? new StandIns(args, filled) : undefined;
    this.args = this.#standIns?.args ?? args;
  }

  attachTo(request: MpiRequest): void {
    open.set(request, this);
    for (const claim of this.#claims) {
      const { base } = claim.selection;
      held.add(claim);
      // Its block must not serve another buffer, which would then seem to overlap it.
      if (base instanceof Memory || backingOf(base)) (this.#releases ??= []).push(retain(base));
    }
    if (this.#standIns) followRequest(request, { finish: (result) => this.#deliver(result) });
    onRequestEnd(request, (failed) => this.#ending = failed ? "badly" : "well");
  }

  #findFreed(): Claim | undefined {
    return this.#releases && this.#claims.find(({ selection }) => isFreed(selection.base));
  }

  #findChanged(): Claim | undefined {
    return this.#changed ??= this.#watched.find(({ selection }, i) =>
      selection.base.length === 0 || fingerprint(selection) !== this.#fingerprints[i]
    );
  }

  /** It runs in the middle of a poll, so a fault is kept until the request is seen. */
  #deliver(result: unknown): unknown {
    if (this.#findFreed() || this.#findChanged()) return result;
    this.#standIns!.deliver();
    this.#fingerprints = this.#watched.map(({ selection }) => fingerprint(selection));
    return this.#standIns!.restore(result);
  }

  /** What the program has done to the buffers, if anything. */
  describeHarm(): string | undefined {
    const freed = this.#findFreed(), claim = freed ?? this.#findChanged();
    if (!claim) return undefined;
    const buffer = `a buffer that the pending ${this.call} ${verbOf(claim)}`;
    const site = siteOf(freedUnder.get(this.call)), { rank } = rankState;
    return freed ? `Rank ${rank}${site} freed ${buffer}` : `Rank ${rank} changed ${buffer}`;
  }

  /** Says whether the request had ended. `seenAbove` is the method by which the program learns it. */
  discharge(seenAbove: unknown): boolean {
    if (this.#ending === undefined) return false;
    const harm = this.#ending === "well" && !jobStopped() && this.describeHarm();
    if (harm) {
      const wait = seenAbove ? siteOf(stackAbove(seenAbove)) : "";
      throw misuse(
        `${harm}${
          wait && `, before its wait${wait}`
        }; leave the buffer alone until the request has been waited for`,
      );
    }
    for (const claim of this.#claims) held.delete(claim);
    this.#releases?.forEach((release) => release());
    this.call.markSeen();
    return true;
  }
}

export const isOpen = (request: MpiRequest): boolean => open.has(request);

/** The program has looked at a request, by calling `method`. */
export function see(request: MpiRequest, method?: unknown): void {
  if (open.get(request)?.discharge(method)) open.delete(request);
}

/** For a call that completes all the requests that an object has given. */
export function seeAllOf(owner: unknown): void {
  for (const [request, obligation] of open) if (obligation.owner === owner) see(request);
}

/** Throws if the rank has returned with a request that it never saw end. */
export function refuseForgotten(): void {
  if (open.size === 0) return;
  const some = [...open.values().take(NAMED)], rest = open.size - some.length;
  const lines = [
    `Rank ${rankState.rank} returned with ${
      open.size === 1 ? "a request" : `${open.size} requests`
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
    held.find(interval, ({ call, selection }) => {
      if (isFreed(selection.base) && !freedUnder.has(call)) {
        freedUnder.set(call, stackAbove(watched));
      }
      return false;
    });
  }
  Memory.prototype.free = watched;
}
