// The messages between two ranks on one communicator with one tag are a route. They never overtake
// each other, so both ends can number them with no word between them.

import type { Context } from "../comm/context.ts";
import { type ElementType, OBJECT } from "../core/element_types.ts";
import type { Mail } from "../runtime/deadlock_report.ts";
import { rankState } from "../runtime/rank_state.ts";
import type { Time } from "./clock.ts";
import { share, swap } from "./council.ts";
import { misuse } from "./findings.ts";
import type { Birthplace } from "./origins.ts";
import { siteOf } from "./sites.ts";
import { current, NO_CALL, type UserCall } from "./user_call.ts";

/** The tag of a halo's or a graph's messages, where those have a space of their own. */
export const EXCHANGE_TAG = -2;

export class Route {
  sent = 0;
  received = 0;
  /** If any message is left unreceived, the last one is. */
  lastCall: UserCall = NO_CALL;
  lastType: ElementType = OBJECT;
  lastCount = 0;
  birthplace: Birthplace | undefined = undefined;
  /** How many messages this rank had handled at this route's latest. */
  usedAt = 0;
  /** The time that the peer was last told on this route. */
  told: Time | undefined = undefined;
  /** The peer's times that have come, each with the number of its first message. */
  notes: [first: number, time: Int32Array][] | undefined = undefined;
  /** By number, what the peer's notes have said of messages that are yet to be taken. */
  announced: Map<number, { receiptTag: number; callCode: number }> | undefined = undefined;
  /** How many receives a graph has posted. They match in that order, but may end in another. */
  posted = 0;

  /** `peer` is a rank of the world. */
  constructor(readonly channel: number, readonly peer: number, readonly tag: number) {}
}

const routes = new Map<number, Map<number, Map<number, Route>>>();

/** This rank's messages sent less those received, and the two together. */
export const messages = { balance: 0, handled: 0 };

export function routeOf(channel: number, peer: number, tag: number): Route {
  let byPeer = routes.get(channel);
  if (!byPeer) routes.set(channel, byPeer = new Map());
  let byTag = byPeer.get(peer);
  if (!byTag) byPeer.set(peer, byTag = new Map());
  let route = byTag.get(tag);
  if (!route) byTag.set(tag, route = new Route(channel, peer, tag));
  return route;
}

export function forgetRoutes(): void {
  routes.clear();
  messages.balance = 0;
}

function allRoutes(): Route[] {
  return [...routes.values()].flatMap((byPeer) =>
    [...byPeer.values()].flatMap((byTag) => [...byTag.values()])
  );
}

function describeLost({ lastCall, lastType, lastCount, peer, tag, birthplace }: Route): string {
  const site = siteOf(lastCall.stack);
  const what = lastType === OBJECT ? "an object" : `${lastType.name}[${lastCount}]`;
  const label = tag === EXCHANGE_TAG ? "" : ` with tag ${tag}`;
  return `rank ${rankState.rank} sent ${what} to rank ${peer}${label} in ${lastCall.name}${site}${
    birthplace?.describe(site) ?? ""
  }`;
}

/** On threads a stuck rank has 2 KiB for all that it tells. */
const MAIL_SENT = 3, MAIL_RECEIVED = 24;

/** For a deadlock's report. It leaves out the send that the rank is in, which that names anyway. */
export function latestMail(): Mail {
  const latest = allRoutes().sort((a, b) => b.usedAt - a.usedAt), { rank } = rankState;
  const keyOf = ({ channel, tag }: Route, sender: number) => `${channel} ${sender} ${tag}`;
  const sent = latest.filter(({ lastCall }) =>
    lastCall !== current.call && lastCall.name.includes("send")
  );
  const received = latest.filter((route) => route.received > 0);
  return {
    sent: sent.slice(0, MAIL_SENT).map((route) => [
      keyOf(route, rank),
      route.peer,
      route.sent,
      describeLost(route),
    ]),
    received: Object.fromEntries(
      received.slice(0, MAIL_RECEIVED).map((route) => [keyOf(route, route.peer), route.received]),
    ),
    isComplete: received.length <= MAIL_RECEIVED,
  };
}

const NAMED = 8;

/** Collective, for when `count` messages are known to be unreceived. Returns the finding. */
export function findUnreceived(council: Context, count: number): Error {
  const all = allRoutes();
  const receipts = Array.from(
    { length: council.size },
    () => new Array<[number, number, number]>(),
  );
  for (const { peer, channel, tag, received } of all) {
    receipts[peer]!.push([channel, tag, received]);
  }
  const taken = new Map<Route, number>();
  for (const [peer, list] of swap(council, receipts).entries()) {
    for (const [channel, tag, received] of list) taken.set(routeOf(channel, peer, tag), received);
  }
  const lost = all.filter((route) => route.sent > (taken.get(route) ?? 0));
  const told = share(council, lost.slice(0, NAMED).map(describeLost));
  const heading = count === 1 ? "A message was" : `${count} messages were`;
  const lines = [
    `${heading} never received`,
    ...told.flat().slice(0, NAMED),
    "Receive each one before its rank returns: compare peers, tags and communicators",
  ];
  return misuse(lines.join("\n  "), told.findIndex((list) => list.length > 0));
}
