import { type ElementType, elementTypeOf, type TypedArray } from "../../core/element_types.ts";
import type { Signature } from "../../core/signature.ts";
import type { Steps } from "../../runtime/progress.ts";
import type { Task } from "../../runtime/task.ts";
import type { Channel, Received } from "../channel.ts";
import { Scratch } from "../scratch.ts";

/** The other ranks, as one collective call sees them. */
export class Peers extends Scratch {
  readonly rank: number;
  readonly size: number;
  readonly channel: Channel;
  readonly call: Signature;

  constructor(channel: Channel, call: Signature) {
    super();
    this.rank = channel.rank;
    this.size = channel.size;
    this.channel = channel;
    this.call = call;
  }

  /** The rank `distance` places on, round the ring. */
  after(distance: number): number {
    return (this.rank + distance + this.size) % this.size;
  }

  send(data: TypedArray, dest: number, lane = 0): Task<void> {
    return this.channel.sendPart(this.call, lane, data, dest);
  }

  recv(target: TypedArray, source: number, lane = 0): Task<Received> {
    return this.channel.recvPart(this.call, lane, target, elementTypeOf(target)!, source);
  }

  /** Receives into a new array of whatever length comes. */
  recvNew(type: ElementType, source: number): Task<Received> {
    return this.channel.recvPart(this.call, 0, undefined, type, source);
  }

  *swap(data: TypedArray, dest: number, target: TypedArray, source: number): Steps {
    yield* [this.recv(target, source), this.send(data, dest)];
  }
}

/** Block `rank` of an array that is cut at `offsets`. */
export function blockOf(array: TypedArray, offsets: readonly number[], rank: number): TypedArray {
  return array.subarray(offsets[rank], offsets[rank + 1]);
}
