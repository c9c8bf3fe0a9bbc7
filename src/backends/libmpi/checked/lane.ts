// One communicator's share of the wire, and the rounds of its collectives.
//
// Each frame of a round bears its sender's signature, and every algorithm connects all ranks. So if
// two ranks disagree, one of three things happens: a frame with another signature is read, a frame is
// never read, or a rank waits for one that is never sent. The last is found by asking.

import type { Call } from "../../../calls/call.ts";
import { mismatchError, type Party, type Signature } from "../../../calls/signature.ts";
import { UINT8 } from "../../../core/element_types.ts";
import { callSite } from "../../../runtime/call_site.ts";
import { failTogether } from "../../../runtime/job.ts";
import { rankState } from "../../../runtime/rank_state.ts";
import { nap } from "../library.ts";
import { At, Frame, Kind } from "./frame.ts";
import { Mailbox } from "./mailbox.ts";
import { linkTo, nextFrame, transmit, wire } from "./wire.ts";

/** The lanes of the world, and of the rounds that end a call. */
export const WORLD_LANE = 0, ENDING_LANE = 1;
/** How many rounds' signatures are kept, to say what this rank did in a call that it has left. */
const HISTORY = 16;
/** How many ms the other party to a mismatch gets to tell its source line. */
const SITE_MS = 200;

export const traffic = {
  /** Frames sent less frames received, apart from pulls and those that end a call. */
  balance: 0,
  hasReturned: false,
  /** How many of those were queries and soundings, which bring no call nearer to its end. */
  idleSent: 0,
  idleReceived: 0,
};

const siteIn = (query: Frame) =>
  new TextDecoder().decode(query.part(0, UINT8, query.ints[At.Bytes]!));

/** Stops the job, and returns the error. `did` is what this rank did instead of the frame's call. */
export function disagree(did: Party[1], site: string, frame: Frame): Error {
  const theirSite = frame.ints[At.Kind] === Kind.Query ? siteIn(frame) : "";
  const other: Party = [frame.ints[At.From]!, frame.signature, theirSite];
  return failTogether(mismatchError([rankState.rank, did, site], other));
}

/** Whether the rank that sent a query has had all that this one has sent it, and so waits in vain. */
export function waitsInVain({ ints }: Frame): boolean {
  return ints[At.Tally] === linkTo(ints[At.From]!).sent;
}

export class Lane {
  readonly messages: Mailbox = new Mailbox();
  readonly parts: Mailbox = new Mailbox();
  rank = 0;
  size = 0;
  /** Its ranks' numbers in the world. Undefined if they are the same. */
  members: readonly number[] | undefined = undefined;
  round = 0;
  /** The call whose round is under way, and the rank whose frame it needs. */
  call: Call | undefined = undefined;
  awaited = -1;
  /** Whether calls are waiting their turn or finishing. */
  isBusy = false;
  /** Takes the awaited frame. */
  resume: (frame: Frame) => void = () => {};
  /** Frames that came before they were needed, by round and source. */
  readonly #held = new Map<number, Map<number, Frame>>();
  readonly #history = new Float64Array(3 * HISTORY);

  constructor(readonly id: number) {}

  worldRank(rank: number): number {
    return this.members === undefined ? rank : this.members[rank]!;
  }

  /** Addresses the draft and sends it. */
  send(kind: Kind, label: number, dest: number): void {
    const { ints } = wire.draft.frame, to = this.worldRank(dest);
    ints[At.Kind] = kind;
    ints[At.Lane] = this.id;
    ints[At.Source] = this.rank;
    ints[At.Label] = label;
    if (this.id !== ENDING_LANE) traffic.balance++;
    transmit(to);
  }

  /** Sends the draft as this rank's word in the present round. */
  tell(dest: number, kind: Kind = Kind.Round): void {
    const { frame } = wire.draft, call = this.call!;
    frame.ints[At.Word] = call.word;
    frame.ints[At.Detail] = call.detail;
    frame.length = call.length;
    this.send(kind, this.round, dest);
  }

  /** Asks a rank whether it is making the same call. */
  query(peer: number): void {
    const { frame } = wire.draft, site = new TextEncoder().encode(this.#site());
    frame.put(0, site, UINT8);
    frame.ints[At.Bytes] = site.length;
    frame.ints[At.Tally] = linkTo(this.worldRank(peer)).received;
    traffic.idleSent++;
    this.tell(peer, Kind.Query);
  }

  beginRound(call: Call): void {
    const at = 3 * ((this.round = this.round + 1 | 0) & HISTORY - 1), history = this.#history;
    history[at] = call.word;
    history[at + 1] = call.detail;
    history[at + 2] = call.length;
    this.call = call;
  }

  endRound(): void {
    const unread = this.#held.size > 0 && this.#held.get(this.round)?.values().next().value;
    if (unread) throw this.#mismatch(unread);
    this.call = undefined;
  }

  /** The present round's frame from that rank, if it has come. Otherwise it is awaited. */
  expect(source: number): Frame | undefined {
    const frames = this.#held.size > 0 ? this.#held.get(this.round) : undefined;
    const frame = frames?.get(source);
    if (frame === undefined) return void (this.awaited = source);
    frames!.delete(source);
    if (frames!.size === 0) this.#held.delete(this.round);
    if (!frame.hasSignature(this.call!)) throw this.#mismatch(frame);
    return frame;
  }

  /** Takes a frame of a round, and says whether it was awaited. */
  hear(frame: Frame): boolean {
    const round = frame.ints[At.Label]!, source = frame.ints[At.Source]!;
    if (round === this.round && this.call !== undefined) {
      if (!frame.hasSignature(this.call)) throw this.#mismatch(frame);
      if (source === this.awaited) {
        this.awaited = -1;
        this.resume(frame);
        return true;
      }
    } else if ((round - this.round | 0) <= 0) throw disagree(this.#past(round), "", frame);
    if (!this.#held.has(round)) this.#held.set(round, new Map());
    this.#held.get(round)!.set(source, new Frame(frame.save()));
    return false;
  }

  /** Throws if a query shows that its sender will wait for ever. */
  answer(query: Frame): void {
    const round = query.ints[At.Label]!, isAhead = (round - this.round | 0) > 0;
    if (round === this.round && this.call !== undefined) {
      if (!query.hasSignature(this.call)) throw disagree(this.call, this.#site(), query);
    } else if (isAhead) {
      if (traffic.hasReturned && !this.isBusy) throw disagree("returned", "", query);
    } else if (waitsInVain(query)) throw disagree(this.#past(round), "", query);
  }

  /** The error for a frame of a call that this rank will now never make, if there is one. */
  audit(did: string): Error | undefined {
    const unread = this.#held.values().next().value?.values().next().value;
    return unread && disagree(did, "", unread);
  }

  #site(): string {
    return this.call!.blocking ? callSite() : this.call!.origin?.started() ?? "";
  }

  #past(round: number): Signature | string {
    if ((this.round - round | 0) >= HISTORY) return "made another call";
    const [word = 0, detail = 0, length = 0] = this.#history.subarray(3 * (round & HISTORY - 1));
    return { word, detail, length };
  }

  /** If the other rank is still in its call, it finds the same fault, and tells its line. */
  #mismatch(frame: Frame): Error {
    let theirs = new Frame(frame.save());
    const isTheirQuery = ({ ints }: Frame) =>
      ints[At.Kind] === Kind.Query &&
      [At.Lane, At.Label, At.From].every((at) => ints[at] === theirs.ints[at]);
    this.query(frame.ints[At.Source]!);
    for (const end = performance.now() + SITE_MS; performance.now() < end;) {
      const next = nextFrame();
      if (next === undefined) nap(1);
      else if (isTheirQuery(next)) {
        theirs = next;
        break;
      }
    }
    return disagree(this.call!, this.#site(), theirs);
  }
}
