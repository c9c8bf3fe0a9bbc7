// How the checker comes between a program and the library's public methods.

import { Communicator, contextOf } from "../comm/communicator.ts";
import { MpiRequest } from "../runtime/request.ts";
import { claimsOf, held } from "./claims.ts";
import { mayReadWindow, tellWindows } from "./exposed.ts";
import { arrays, verifyKind } from "./kinds.ts";
import { Obligation, refuseOverlap } from "./obligations.ts";
import type { Reader } from "./operands.ts";
import { type Stack, Stacks } from "./sites.ts";
import { current, NO_CALL, UserCall } from "./user_call.ts";

type Method = (this: unknown, ...args: unknown[]) => unknown;

/** Makes the call that was asked for, by default with its own arguments. */
export type Invoke = (args?: readonly unknown[]) => unknown;

/** `method` is the function that the program called, above which its stack begins. */
type Replacement<Self> = (self: Self, invoke: Invoke, args: unknown[], method: Method) => unknown;

export function replaceMethod<Self>(
  owner: object,
  key: PropertyKey,
  replacement: Replacement<Self>,
): void {
  const original: Method = Reflect.get(owner, key);
  Reflect.set(owner, key, function method(this: unknown, ...args: unknown[]): unknown {
    return replacement(
      this as Self,
      (given = args) => Reflect.apply(original, this, given),
      args,
      method,
    );
  });
}

/** What the checker must know of a public method. */
export interface Verb<Self = unknown> {
  readonly operands: Reader<Self>;
  readonly givesRequest?: boolean;
  /** Whether a later finding may have to say where a blocking call was made. */
  readonly isRemembered?: boolean;
  /** Makes the call, once its buffers have passed. */
  run?(self: Self, invoke: () => unknown, args: readonly unknown[], call: UserCall): unknown;
}

export function watchMethods<Self>(
  owner: object,
  prefix: string,
  verbs: Record<string, Verb<Self>>,
): void {
  for (const [key, verb] of Object.entries(verbs)) {
    const name = prefix + key, stacks = new Stacks(prefix === "file.");
    replaceMethod<Self>(owner, key, (self, invoke, args, method) => {
      if (current.call !== NO_CALL) return invoke();
      const needsStack = verb.givesRequest || verb.isRemembered || held.size > 0 ||
        mayReadWindow(args);
      return watchCall(
        name,
        verb,
        self,
        args,
        invoke,
        () => needsStack ? stacks.take(method, args) : undefined,
      );
    });
  }
}

export function watchCall<Self>(
  name: string,
  verb: Verb<Self>,
  self: Self,
  args: readonly unknown[],
  invoke: Invoke,
  stackOf: () => Stack | undefined,
): unknown {
  const { givesRequest = false } = verb,
    skipsKinds = arrays.mayBeForeign && self instanceof Communicator;
  const readsWindow = mayReadWindow(args);
  const operands = givesRequest || held.size > 0 || skipsKinds || readsWindow
    ? verb.operands(args, self)
    : [];
  if (operands === undefined) return invoke();
  if (skipsKinds) {
    // A communicator that is sure of host memory passes an array on unseen.
    const { policy, hostOnly } = contextOf(self);
    if (hostOnly) { for (const { whole } of operands) verifyKind(name, policy, whole.base); }
  }
  const call = new UserCall(name, stackOf(), givesRequest);
  const claims = givesRequest || held.size > 0 ? claimsOf(call, operands) : [];
  if (held.size > 0) refuseOverlap(claims);
  if (readsWindow) tellWindows(call, operands);
  const obligation = givesRequest ? new Obligation(call, self, args, claims) : undefined;
  current.call = call;
  try {
    const result = verb.run
      ? verb.run(self, () => invoke(obligation?.args), args, call)
      : invoke(obligation?.args);
    if (result instanceof MpiRequest) obligation?.attachTo(result);
    return result;
  } finally {
    current.call = NO_CALL;
  }
}
