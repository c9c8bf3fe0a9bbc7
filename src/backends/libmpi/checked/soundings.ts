// The checker's line between ranks, and its view of what is on its way.

import { UINT8 } from "../../../core/element_types.ts";
import { countWatchedWork } from "../../../runtime/progress.ts";
import type { Soundings } from "../../backend.ts";
import { pendingTasks } from "../requests.ts";
import { At, CAPACITY, type Frame, Kind } from "./frame.ts";
import { traffic } from "./lane.ts";
import { Leg, transfers } from "./transfers.ts";
import { framesPassed, isSending, transmit, wire } from "./wire.ts";

const heard: string[] = [];
/** By sender, the text whose last piece has yet to come. */
const unfinished = new Map<number, { decoder: TextDecoder; text: string }>();

export function takeSounding(frame: Frame): void {
  const from = frame.ints[At.From]!, stream = frame.ints[At.Label] !== 0;
  const whole = unfinished.get(from) ?? { decoder: new TextDecoder(), text: "" };
  traffic.balance--;
  traffic.idleReceived++;
  whole.text += whole.decoder.decode(frame.part(0, UINT8, frame.ints[At.Bytes]!), { stream });
  if (stream) return void unfinished.set(from, whole);
  unfinished.delete(from);
  heard.push(whole.text);
}

/** All that waits on libmpi is a send whose receive has not begun, and nothing else is polled. */
function isAtRest(): boolean {
  const tasks = pendingTasks(), ownPollers = tasks.length > 0 ? 2 : 1;
  return !isSending() && transfers.fetching === transfers.fetched &&
    tasks.every((task) => task instanceof Leg) && countWatchedWork() === ownPollers;
}

export const soundings: Soundings = {
  tell(dest, text): void {
    const bytes = new TextEncoder().encode(text);
    for (let start = 0; start < bytes.length; start += CAPACITY) {
      const { frame } = wire.draft, piece = bytes.subarray(start, start + CAPACITY);
      frame.put(0, piece, UINT8);
      frame.ints[At.Kind] = Kind.Sounding;
      frame.ints[At.Label] = bytes.length - start - piece.length;
      frame.ints[At.Bytes] = piece.length;
      traffic.balance++;
      traffic.idleSent++;
      transmit(dest);
    }
  },

  hear: () => heard.shift(),

  read() {
    if (!isAtRest()) return undefined;
    const { balance, idleSent, idleReceived } = traffic, { fetched, sent } = transfers;
    // Neither frames nor the ends of transfers can add up to less than 0, so they can share a sum.
    return {
      balance: balance - idleSent + idleReceived + fetched - sent,
      steps: framesPassed() - idleSent - idleReceived + fetched + sent,
    };
  },
};
