import type { Collectives } from "../calls/call.ts";
import type { Channel } from "../calls/channel.ts";
import { selectComponents, type Selection } from "../calls/select.ts";
import type { Located } from "../core/buffers.ts";
import type { ElementType } from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import type { Data } from "../memory/memory.ts";
import { heap } from "../runtime/heap.ts";
import * as job from "../runtime/job.ts";
import * as layout from "../runtime/layout.ts";
import * as requests from "../runtime/pending.ts";
import { onReset, rankState, setup } from "../runtime/rank_state.ts";
import { Scattered } from "../runtime/scattered.ts";

const { words } = heap;
const { stopped } = job;
const SEAT = layout.seatWord(setup.seat);
const { activity, enterLibrary, pending } = requests;

/** The communicators, other than the world, that have not been freed. */
const derived = new Set<Context>();

/** Once a pool's call has failed, what it left running must be told from the calls that follow. */
let mayMeetLeftovers = false;

onReset(() => {
  mayMeetLeftovers = true;
  for (const context of derived) context.freed = context.doubtful = true;
  derived.clear();
});

/** The state behind one communicator, shared with its `objects`. */
export class Context implements requests.Owner {
  readonly rank: number;
  readonly size: number;
  readonly policy: MemoryPolicy;
  channel!: Channel;
  collectives!: Collectives<Located>;
  components!: Selection["components"];
  freed = false;
  /** Whether `checkLive` may have something to refuse. */
  doubtful = false;
  messagesSent = 0;
  bytesSent = 0;
  readonly hostOnly: boolean;
  requests = 0;

  constructor(channel: Channel, policy: MemoryPolicy, isWorld: boolean) {
    this.rank = channel.rank;
    this.size = channel.size;
    this.policy = policy;
    this.connect(channel);
    this.hostOnly = policy.buffers === "host";
    if (!isWorld) derived.add(this);
  }

  /** The world moves to a new channel after its pool's heap was wiped. */
  connect(channel: Channel): void {
    this.channel = channel;
    this.doubtful = mayMeetLeftovers;
    ({ collectives: this.collectives, components: this.components } = selectComponents(
      channel,
      this.policy,
    ));
  }

  checkLive(action: string): void {
    if (!this.freed) return rankState.refuseLeftover(action);
    throw new MpiError(
      "FREED",
      `Cannot ${action}: the communicator has been freed, by free() or by a failed call in its pool; make a new one`,
      { rank: rankState.rank },
    );
  }

  /**
   * Begins a call that communicates. One that only `starts` a message leaves pending receives alone,
   * since looking for their messages would delay it.
   */
  enter(action: string, starts: boolean = false): void {
    if (
      pending.length > (starts ? activity.receives : 0) || this.doubtful || activity.combining ||
      words[SEAT >> 2] !== 0 || stopped.by !== undefined
    ) {
      this.checkLive(action);
      enterLibrary();
    }
  }

  /** Where a buffer is. Under a host assertion an array goes straight through. */
  locate(action: string, data: Data, type: ElementType): Located {
    return this.hostOnly && (ArrayBuffer.isView(data) || data instanceof Scattered)
      ? data as Located
      : this.policy.locate(action, data, type);
  }

  /** The channel outlives its requests, even if the communicator is freed meanwhile. */
  onIdle(): void {
    if (this.freed) this.channel.free();
  }

  /** The world is never freed. */
  free(): void {
    if (!derived.delete(this)) return;
    this.freed = this.doubtful = true;
    if (this.requests === 0) this.channel.free();
  }
}
