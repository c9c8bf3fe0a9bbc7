// How clocks travel with messages. A sender whose clock has moved first sends a note of it, on the
// checker's communicator. Between two ranks nothing overtakes, even across communicators, so the
// note has come by the time that its message has. A job with no windows or files sends none.

import { ANY, type Channel, type Received } from "../calls/channel.ts";
import { FLOAT64 } from "../core/element_types.ts";
import type { Task } from "../runtime/task.ts";
import { clock } from "./clock.ts";
import { type Route, routeOf } from "./routes.ts";

let line: Channel | undefined;
let incoming: Task<Received> | undefined;
/** The messages that have been received since the clock was last read. */
let unread: [route: Route, number: number][] = [];
let hasNotes = false;

function listen(): void {
  incoming = line!.recv(undefined, FLOAT64, 0, ANY, ANY, "check", false);
}

function collect(): void {
  for (; incoming?.done; listen()) {
    const { data, source } = incoming.result(), note = data as Float64Array;
    const route = routeOf(note[0]!, source, note[1]!);
    (route.notes ??= []).push([note[2]!, Int32Array.from(note.subarray(3))]);
    hasNotes = true;
  }
}

function catchUp(): void {
  if (unread.length === 0) return;
  collect();
  for (const [{ notes }, number] of unread) {
    while (notes?.length && notes[0]![0] <= number) clock.learn(notes.shift()![1]);
  }
  unread = [];
}

/** `council` is the checker's own channel. */
export function openNotes(council: Channel): void {
  [line, unread, hasNotes] = [council, [], false];
  clock.catchUp = catchUp;
  listen();
}

/** For when every message has been received, and so every note has come. */
export function closeNotes(): void {
  collect();
  incoming!.cancel();
  line = incoming = undefined;
}

/** Call it before the route's next message is sent. */
export function noteTime(route: Route): void {
  const now = clock.now();
  if (now === (route.told ?? clock.zero) || line === undefined) return;
  const note = Float64Array.of(route.channel, route.tag, route.sent + 1, ...(route.told = now));
  line.send(note, FLOAT64, note.length, route.peer, 0, "send");
}

/** The program has seen that message of a route. This may be called in the middle of a poll. */
export function noteReceipt(route: Route, number: number): void {
  if (hasNotes || incoming?.done) unread.push([route, number]);
}
