// Persistent requests: a message whose arguments are checked when it is described, and then fixed.

import { MpiError } from "../core/errors.ts";
import { type Part, selectionIn } from "../memory/region.ts";
import { rankState } from "../runtime/rank_state.ts";
import type { MpiRequest } from "../runtime/request.ts";
import type { Context } from "./context.ts";
import { checkDest, matchOf, receive, send, SEND_KEYS } from "./messages.ts";
import type { Message, PersistentRequest, RecvOptions, SendOptions } from "./options.ts";

export class Persistent<T> implements PersistentRequest<T> {
  readonly #action: string;
  #begin: (() => MpiRequest<T>) | undefined;
  #last: MpiRequest<T> | undefined;

  constructor(action: string, begin: () => MpiRequest<T>) {
    this.#action = action;
    this.#begin = begin;
  }

  start(): MpiRequest<T> {
    if (this.#begin === undefined) throw this.#refusal("FREED", "was disposed of; make a new one");
    if (this.#last?.test() === false) {
      throw this.#refusal("MISUSE", "is still active; wait for what its last start returned");
    }
    return this.#last = this.#begin();
  }

  #refusal(code: "FREED" | "MISUSE", reason: string): MpiError {
    const { rank } = rankState;
    return new MpiError(code, `Cannot start: the request from ${this.#action} ${reason}`, { rank });
  }

  [Symbol.dispose](): void {
    this.#begin = this.#last = undefined;
  }
}

export function sendInit(
  context: Context,
  data: Part,
  dest: number,
  options?: SendOptions,
): PersistentRequest {
  const action = "sendInit";
  context.checkLive(action);
  const { base, type } = selectionIn(action, "data", data);
  context.locate(action, base, type);
  checkDest(context, action, dest);
  const { tag } = matchOf(context, action, options, SEND_KEYS);
  const fixed = tag < 0 ? undefined : { tag };
  return new Persistent(action, () => send(context, "isend", data, dest, fixed)!);
}

export function recvInit<D extends Part>(
  context: Context,
  target: D,
  options?: RecvOptions,
): PersistentRequest<Message<D>> {
  const action = "recvInit";
  context.checkLive(action);
  const selection = selectionIn(action, "target", target);
  selection.checkTarget(action, "target");
  context.locate(action, selection.base, selection.type);
  matchOf(context, action, options);
  const fixed = options && { ...options };
  return new Persistent(
    action,
    () => receive(context, false, target, fixed) as MpiRequest<Message<D>>,
  );
}
