// Every communicator that is made, a window's or a file's too, gets a watched channel and gates.

import { Context } from "../comm/context.ts";
import { GatedCollectives } from "./gate.ts";
import { WatchedChannel } from "./watched_channel.ts";

let isWatching = true;
let newest: Context | undefined;

export function watchContexts(): void {
  const { connect } = Context.prototype;
  Context.prototype.connect = function (channel) {
    connect.call(this, channel);
    if (!isWatching) return;
    this.channel = new WatchedChannel(channel);
    if (this.size > 1) this.collectives = new GatedCollectives(this.collectives, this.rank);
    newest = this;
  };
}

/** For making the checker's own communicator. */
export function unwatched<T>(make: () => T): T {
  isWatching = false;
  try {
    return make();
  } finally {
    isWatching = true;
  }
}

/** The communicator that an object which has just been made keeps to itself. */
export function newestContext(): Context {
  return newest!;
}

/** Keeps a communicator's channel until `work` has returned, even if that frees it. */
export function keepingChannel<T>(context: Context, work: () => T): T {
  context.requests++;
  try {
    return work();
  } finally {
    if (--context.requests === 0) context.onIdle();
  }
}
