import type { Collectives } from "../../../calls/call.ts";
import type { Channel } from "../../../calls/channel.ts";

/** What an algorithm needs to know of its rank's place in a communicator. */
export interface Seat {
  readonly rank: number;
  readonly size: number;
  /** Its lane of the board. */
  readonly lane: number;
  /** How long it may look for other ranks before it gives up its turn. */
  readonly glances: number;
  readonly channel: Channel;
  readonly basic: Collectives;
}

/** A long call's algorithm. It yields whenever it has to wait, and is then resumed to look again. */
export type Polled<T = void> = Generator<void, T, void>;
