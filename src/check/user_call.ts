import { siteOf, type Stack } from "./findings.ts";

/** One call of a public method. */
export class UserCall {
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

  markSeen(): void {
    for (const effect of this.#deferred?.splice(0) ?? []) effect();
  }

  /** As in "isend at app.ts:12". */
  toString(): string {
    return this.name + siteOf(this.stack);
  }
}

/** Stands for the messages and collectives that the library starts by itself. */
export const NO_CALL: UserCall = new UserCall("a call of the library's", undefined, false);

/** The call under way. Those that the library makes inside it are not the user's. */
export const current = { call: NO_CALL };
