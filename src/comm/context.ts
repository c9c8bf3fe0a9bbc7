import type { MemoryPolicy } from "../cuda/policy.ts";
import { selectComponents, type Selection } from "../calls/select.ts";
import type { Located } from "../core/buffers.ts";
import type { ElementType } from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import * as signature from "../core/signature.ts";
import type { Data } from "../memory/memory.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { createRequest, enterLibrary, type MpiRequest } from "../runtime/request.ts";
import type { Task } from "../runtime/task.ts";
import type { Channel } from "../calls/channel.ts";
import type { Holds } from "./holds.ts";

const { INDEX_MASK } = signature;

/** The communicators, other than the world, that have not been freed. */
const derived = new Set<Context>();

onReset(() => {
  for (const context of derived) context.freed = true;
  derived.clear();
});

/** The state behind one communicator, shared with its `objects`. */
export class Context {
  readonly rank: number;
  readonly size: number;
  readonly policy: MemoryPolicy;
  channel: Channel;
  selection: Selection;
  freed = false;
  messagesSent = 0;
  bytesSent = 0;
  readonly hostOnly: boolean;
  /** The place of the next collective in this communicator's order. */
  nextIndex = 0;
  #requests = 0;

  constructor(channel: Channel, policy: MemoryPolicy, isWorld: boolean) {
    this.rank = channel.rank;
    this.size = channel.size;
    this.policy = policy;
    this.channel = channel;
    this.selection = selectComponents(channel, policy);
    this.hostOnly = policy.buffers === "host";
    if (!isWorld) derived.add(this);
  }

  /** Moves the world to a new channel, after its pool's heap was wiped. */
  reconnect(channel: Channel): void {
    this.channel = channel;
    this.selection = selectComponents(channel, this.policy);
    this.nextIndex = 0;
  }

  checkLive(action: string): void {
    if (!this.freed) return;
    throw new MpiError(
      "FREED",
      `Cannot ${action}: the communicator has been freed, by free() or by a failed call in its pool; make a new one`,
      { rank: rankState.rank },
    );
  }

  /** Begins a call that communicates. */
  enter(action: string): void {
    if (this.freed) this.checkLive(action);
    enterLibrary();
  }

  /** Where a buffer is. Under a host assertion an array goes straight through. */
  locate(action: string, data: Data, type: ElementType): Located {
    return this.hostOnly && ArrayBuffer.isView(data)
      ? data
      : this.policy.locate(action, data, type);
  }

  /** Gives a collective its place in this communicator's order. */
  number(call: signature.Signature): void {
    call.index = this.nextIndex;
    this.advance();
    this.channel.noteCollective(call);
  }

  advance(): void {
    this.nextIndex = this.nextIndex + 1 & INDEX_MASK;
  }

  countSent(bytes: number): void {
    this.messagesSent++;
    this.bytesSent += bytes;
  }

  /** Starts a nonblocking operation. The channel outlives it, even if it is freed meanwhile. */
  request<V, T>(holds: Holds, start: () => Task<V>, finish: (value: V) => T): MpiRequest<T> {
    const release = () => {
      holds.release();
      if (--this.#requests === 0 && this.freed) this.channel.free();
    };
    this.#requests++;
    try {
      return createRequest(start(), { finish, release });
    } catch (error) {
      release();
      throw error;
    }
  }

  /** The world is never freed. */
  free(): void {
    if (!derived.delete(this)) return;
    this.freed = true;
    if (this.#requests === 0) this.channel.free();
  }
}
