// Every communicator that is made, a window's or a file's too, gets a watched channel and gates.

import { Context } from "../comm/context.ts";
import { captureStack } from "../runtime/call_site.ts";
import { GatedCollectives } from "./gate.ts";
import { Birthplace } from "./origins.ts";
import { WatchedChannel } from "./watched_channel.ts";

let isWatching = true;
let newest: Context | undefined;

export function watchContexts(): void {
  const { connect } = Context.prototype;
  Context.prototype.connect = function (channel) {
    connect.call(this, channel);
    if (!isWatching) return;
    const birthplace = new Birthplace(captureStack());
    this.channel = new WatchedChannel(channel, birthplace);
    if (this.size > 1) {
      this.collectives = new GatedCollectives(this.collectives, this.rank, birthplace);
    }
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

/** The communicator that an object which has just been made keeps to itself. Reports call it `noun`. */
export function newestContext(noun: string): Context {
  (newest!.channel as WatchedChannel).birthplace.noun = noun;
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
