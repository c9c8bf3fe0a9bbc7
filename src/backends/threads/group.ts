import type { MemoryPolicy } from "../../cuda/policy.ts";
import { INDEX_MASK, type Signature } from "../../core/signature.ts";
import { heap } from "../../runtime/heap.ts";
import { BEGUN, BEGUN_PAIRS, threadRecord } from "../../runtime/layout.ts";
import { setup } from "../../runtime/rank_state.ts";
import type { Task } from "../../runtime/task.ts";
import { ANY } from "../../calls/channel.ts";

/** The ranks of one communicator, and what they agreed when it was made. */
export class Group {
  /** Even. It marks the user's messages, and the next number marks those of collectives. */
  readonly context: number;
  /** The thread of each rank, which is also its rank in the world. */
  readonly threads: Int32Array;
  /** The rank of each thread. */
  readonly ranks: Int32Array = new Int32Array(setup.threads).fill(-1);
  readonly rank: number;
  readonly sharesDevices: boolean;
  readonly policy: MemoryPolicy;

  constructor(
    context: number,
    threads: readonly number[],
    sharesDevices: boolean,
    policy: MemoryPolicy,
  ) {
    this.context = context;
    this.threads = Int32Array.from(threads);
    threads.forEach((thread, rank) => this.ranks[thread] = rank);
    this.rank = this.ranks[setup.thread]!;
    this.sharesDevices = sharesDevices;
    this.policy = policy;
  }

  threadOf(source: number): number {
    return source === ANY ? ANY : this.threads[source]!;
  }

  /** A peer as the user numbers it, with its rank in the world if that differs. */
  nameRank(rank: number): number | string {
    const thread = this.threadOf(rank);
    return thread === rank ? rank : `${rank} = world rank ${thread}`;
  }

  #begunPair(thread: number): number {
    return threadRecord(thread) + BEGUN + 8 * (this.context / 2 % BEGUN_PAIRS);
  }

  /** Tells ranks that time out in this collective that this one did arrive. */
  announce(call: Signature): void {
    heap.store(this.#begunPair(setup.thread), this.context + 1);
    heap.store(this.#begunPair(setup.thread) + 4, call.index + 1);
  }

  #isAbsent(thread: number, call: Signature): boolean {
    const pair = this.#begunPair(thread), context = heap.load(pair) - 1;
    if (context !== this.context) return true;
    return (heap.load(pair + 4) - 1 - call.index & INDEX_MASK) > INDEX_MASK / 2;
  }

  /** The ranks of the world that a wait for `source`, perhaps as part of a collective, is held up by. */
  candidates(source: number, call: string | Signature = ""): number[] {
    if (typeof call !== "string") {
      const absent = [...this.threads.toSorted()].filter((thread) => this.#isAbsent(thread, call));
      if (absent.length > 0) return absent;
    }
    if (source !== ANY) return [this.threadOf(source)];
    return [...this.threads.toSorted()].filter((thread) => thread !== setup.thread);
  }

  inCollective(call: string | Signature): ReturnType<Task["collective"]> {
    return typeof call === "string" ? undefined : { context: this.context, signature: call };
  }
}
