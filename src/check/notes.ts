// How clocks travel with messages. A sender whose clock has moved first sends a note of it, on the
// checker's communicator. Between two ranks nothing overtakes, even across communicators, so the
// note has come by the time that its message has. A job with no windows, files or graphs sends none.
//
// A synchronous send also orders the other way. Its note asks for a receipt, which has the time at
// which the receive was posted.

import { ANY, type Channel, type Received } from "../calls/channel.ts";
import { FLOAT64, INT32 } from "../core/element_types.ts";
import type { Task } from "../runtime/task.ts";
import { clock, type Time } from "./clock.ts";
import { codeOf, refuseOtherCall } from "./graph_calls.ts";
import { type Route, routeOf } from "./routes.ts";
import type { UserCall } from "./user_call.ts";

/** Receipts take turns with the tags above the notes', of which every library has this many. */
const NOTE_TAG = 0, RECEIPT_TAGS = 32767;

let line: Channel | undefined;
let incoming: Task<Received> | undefined;
/** The messages that have been received since the clock was last read. */
let unread: [route: Route, number: number][] = [];
let hasNotes = false, lastReceiptTag = 0;

function listen(): void {
  incoming = line!.recv(undefined, FLOAT64, 0, ANY, NOTE_TAG, "check", false);
}

function collect(): void {
  for (; incoming?.done; listen()) {
    const { data, source } = incoming.result(), note = data as Float64Array;
    const route = routeOf(note[0]!, source, note[1]!), number = note[2]!;
    const receiptTag = note[3]!, callCode = note[4]!;
    (route.notes ??= []).push([number, Int32Array.from(note.subarray(5))]);
    (route.announced ??= new Map()).set(number, { receiptTag, callCode });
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

/** Call it before the route's next message is sent. Returns the tag of its receipt, if one will come. */
export function sendNote(route: Route, call: UserCall): number | undefined {
  const now = clock.now(), code = codeOf(call), { name } = call;
  const wantsReceipt = clock.isInUse && (name === "ssend" || name === "issend");
  const isNews = now !== (route.told ?? clock.zero) || code !== 0;
  if (line === undefined || !(isNews || wantsReceipt)) return undefined;
  const tag = wantsReceipt ? lastReceiptTag = lastReceiptTag % RECEIPT_TAGS + 1 : NOTE_TAG;
  const note = Float64Array.of(route.channel, route.tag, route.sent + 1, tag, code, ...now);
  route.told = now;
  line.send(note, FLOAT64, note.length, route.peer, NOTE_TAG, "send");
  return wantsReceipt ? tag : undefined;
}

export function expectReceipt({ peer }: Route, tag: number): Task<Received> {
  return line!.recv(undefined, INT32, 0, peer, tag, "check", false);
}

/** A receive that `call` posted at a time has taken that message of a route. */
export function answerNote(route: Route, number: number, call: UserCall, posted: Time): void {
  collect();
  const note = route.announced?.get(number);
  route.announced?.delete(number);
  refuseOtherCall(call, route.peer, note?.callCode ?? 0);
  if (note && note.receiptTag !== NOTE_TAG) {
    line?.send(posted, INT32, posted.length, route.peer, note.receiptTag, "send");
  }
}

export const mayHaveNotes = (): boolean => hasNotes || incoming?.done === true;

/** The program has seen that message of a route. This may be called in the middle of a poll. */
export function noteSeen(route: Route, number: number): void {
  if (mayHaveNotes()) unread.push([route, number]);
}
