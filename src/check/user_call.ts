import { ANY, describeMatch } from "../calls/channel.ts";
import { siteOf, type Stack } from "./sites.ts";

/** One call of a public method. */
export class UserCall {
  /** Whether it has begun no message, one or more, and the last one's peer and tag as they were passed. */
  messages = 0;
  peer = ANY;
  tag = ANY;
  /** What takes effect only once the program has seen the call's request end. */
  #deferred: (() => void)[] | undefined = undefined;

  constructor(
    readonly name: string,
    readonly stack: Stack | undefined,
    readonly givesRequest: boolean,
  ) {}

  /** Runs `effect` when the program learns that the call is over. */
  whenSeen(effect: () => void): void {
    if (this.givesRequest) (this.#deferred ??= []).push(effect);
    else effect();
  }

  noteMessage(peer: number, tag: number): void {
    this.messages = Math.min(this.messages + 1, 2);
    this.peer = peer;
    this.tag = tag;
  }

  markSeen(): void {
    this.#deferred?.forEach((effect) => effect());
    this.#deferred = undefined;
  }

  /** As in "isend(dest 1, tag 7) at app.ts:12". */
  toString(): string {
    const { name, peer, tag } = this, site = siteOf(this.stack);
    if (this.messages !== 1) return name + site;
    if (name.includes("send")) return `${name}(dest ${peer}, tag ${tag})${site}`;
    return name.includes("recv") ? `${name}(${describeMatch(peer, tag)})${site}` : name + site;
  }
}

/** Stands for the messages and collectives that the library starts by itself. */
export const NO_CALL: UserCall = new UserCall("a call of the library's", undefined, false);

/** The call under way. Those that the library makes inside it are not the user's. */
export const current = { call: NO_CALL };
