import type { MemoryPolicy } from "../cuda/policy.ts";
import type { Located } from "../core/buffers.ts";
import type { TypedArray } from "../core/element_types.ts";
import type { Channel } from "./channel.ts";
import type { Collectives } from "./call.ts";

/** A component's answer for one communicator. Without `collectives`, it declines. */
export interface Offer<B extends Located = TypedArray> {
  readonly reason: string;
  readonly collectives?: Collectives<B>;
}

/**
 * Asked once, when a communicator is made. It does not communicate. `next` is what the components
 * of lower priority make up together, for the calls that this one leaves to them.
 */
export type Component<B extends Located = TypedArray> = (
  channel: Channel,
  policy: MemoryPolicy,
  next: Collectives,
) => Offer<B>;
