// A whole random program. Every rank draws the same steps from a seed, and checks each result
// against the serial one. A step starts all of its operations before the next begins, so however
// its requests are waited for, a right library cannot deadlock.
import type { Communicator } from "../../mod.ts";
import { planCall, startCall } from "../conformance/collective_calls.ts";
import { type Context, pause } from "../conformance/context.ts";
import { labelled } from "../conformance/expect.ts";
import { checkTransfer } from "../conformance/messages.ts";
import { checkObjectCall } from "../conformance/objects.ts";
import { range, TYPES } from "../conformance/oracle.ts";
import { deriveGroup, type Group } from "./groups.ts";
import { cancelReceive, shiftInPlace, startBurst } from "./messages.ts";
import { PendingRequests } from "./pending.ts";
import { checkScalarCall } from "./scalars.ts";

/** The least that MPI allows. Each step has tags of its own, which come round again much later. */
const TAGS = 32_768;
const KEPT_GROUPS = 4;

/** Mostly short, and otherwise beside a threshold. */
function drawShape(ctx: Context) {
  const random = ctx.shared, type = random.pick(TYPES);
  const length = random.chance(0.15)
    ? Math.max(0, random.pick(ctx.lengths(type)) + random.int(-1, 1))
    : random.logInt(ctx.lengthUpTo(type, random.chance(0.1) ? 300_000 : 6000));
  return { type, length };
}

class Program {
  readonly #ctx: Context;
  readonly #groups: Group[];
  readonly #pending: PendingRequests;
  #steps = 0;

  constructor(ctx: Context) {
    this.#ctx = ctx;
    this.#groups = [{ comm: ctx.comm, members: ctx.ranks }];
    this.#pending = new PendingRequests(ctx.own);
  }

  async run(steps: number): Promise<void> {
    while (this.#steps < steps) {
      const hoards = this.#ctx.shared.chance(0.25);
      await this.#round(Math.min(steps - this.#steps, hoards ? 100 : 20), hoards);
    }
    for (const { comm } of this.#groups.slice(1)) comm?.free();
  }

  /** A round that `hoards` starts few blocking calls, and waits for nothing until its end. */
  async #round(steps: number, hoards: boolean): Promise<void> {
    const ctx = this.#ctx, groups = this.#groups;
    for (const _ of range(steps)) {
      const group = ctx.shared.pick(groups), { comm, members } = group;
      if (ctx.own.chance(0.02)) pause(ctx.own.float() * 2);
      if (ctx.own.chance(0.01)) await new Promise((done) => setTimeout(done));
      await labelled(`step ${++this.#steps}, on rank ${ctx.rank} of ${members}`, async () => {
        if (ctx.shared.chance(hoards ? 0.01 : 0.06)) groups.push(deriveGroup(ctx, group));
        else if (comm) await ctx.among(members, () => this.#call(comm, hoards));
        if (!hoards && ctx.own.chance(0.2)) await this.#pending.finishSome();
      });
    }
    // Before the waits, since a communicator that is freed still serves its requests.
    while (groups.length > KEPT_GROUPS) {
      groups.splice(ctx.shared.int(1, KEPT_GROUPS), 1)[0].comm?.free();
    }
    await labelled(`after step ${this.#steps}`, () => this.#pending.finishAll());
    ctx.release();
  }

  #call(comm: Communicator, hoards: boolean) {
    const ctx = this.#ctx, pending = this.#pending, tagsPerStep = 2 * ctx.size;
    const tag = this.#steps % Math.floor(TAGS / tagsPerStep) * tagsPerStep;
    const collective = (nonblocking: boolean) => {
      const output = ctx.shared.pick(["new", "into", "in place", "overlapping", "any"]);
      const call = planCall(ctx, comm, { ...drawShape(ctx), nonblocking, output });
      return labelled(call, () => {
        const { outcome, verify } = startCall(ctx, comm, call);
        return nonblocking ? pending.add(outcome, call, verify) : verify(outcome);
      });
    };
    const burst = () => startBurst(ctx, comm, tag, pending, () => drawShape(ctx));
    const nonblocking: Weighted = [
      [22, () => collective(true)],
      [2, () => pending.add(comm.ibarrier(), "ibarrier")],
      [8, burst],
    ];
    const blocking: Weighted = [
      [30, () => collective(false)],
      [2, () => comm.barrier()],
      [8, () => checkScalarCall(ctx, comm)],
      [10, () => checkObjectCall(ctx, comm)],
      [14, () => checkTransfer(ctx, comm, { ...drawShape(ctx), tag })],
      [3, () => shiftInPlace(ctx, comm, tag, drawShape(ctx))],
      [1, () => cancelReceive(ctx, comm, tag)],
    ];
    const choices = hoards && ctx.shared.chance(0.95) ? nonblocking : [...nonblocking, ...blocking];
    return ctx.shared.pick(choices.flatMap(([weight, call]) => Array(weight).fill(call)))();
  }
}

type Weighted = [weight: number, call: () => unknown][];

/** Runs that many steps, each of one call or more, and throws at the first wrong result. */
export function runRandomProgram(ctx: Context, steps: number): Promise<void> {
  return new Program(ctx).run(steps);
}
