import type { TypedArray } from "../../core/element_types.ts";
import type { Steps } from "../../runtime/steps.ts";
import type { Task } from "../../runtime/task.ts";
import type { Call } from "../call.ts";
import type { Channel, Received } from "../channel.ts";
import { Scratch } from "../scratch.ts";

/** The other ranks, as one collective call sees them. */
export class Peers extends Scratch {
  readonly rank: number;
  readonly size: number;
  readonly #channel: Channel;
  readonly #call: Call;
  readonly #serial: number;

  /** `serial` tells this call's messages from those of others that are under way. */
  constructor(channel: Channel, call: Call, serial: number) {
    super();
    this.rank = channel.rank;
    this.size = channel.size;
    this.#channel = channel;
    this.#call = call;
    this.#serial = serial;
  }

  /** The rank `distance` places on, round the ring. */
  after(distance: number): number {
    return (this.rank + distance + this.size) % this.size;
  }

  send(data: TypedArray, dest: number, lane = 0): Task<void> {
    return this.#channel.sendPart(this.#call, data, dest, 2 * this.#serial + lane);
  }

  recv(target: TypedArray, source: number, lane = 0): Task<Received> {
    return this.#channel.recvPart(this.#call, target, source, 2 * this.#serial + lane);
  }

  *swap(data: TypedArray, dest: number, target: TypedArray, source: number): Steps {
    yield* [this.recv(target, source), this.send(data, dest)];
  }
}

/** Block `rank` of an array that is cut at `offsets`. */
export function blockOf(array: TypedArray, offsets: readonly number[], rank: number): TypedArray {
  return array.subarray(offsets[rank], offsets[rank + 1]);
}
