import type { MemoryPolicy } from "../../cuda/policy.ts";
import { setup } from "../../runtime/rank_state.ts";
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

  /** The ranks of the world that a wait for `source` is held up by. */
  candidates(source: number): number[] {
    if (source !== ANY) return [this.threadOf(source)];
    return [...this.threads.toSorted()].filter((thread) => thread !== setup.thread);
  }
}
