// Which call or task began the code that a rank is running, through any number of timers and awaits.

import { AsyncLocalStorage } from "node:async_hooks";

export interface Origin {
  /** Whether it is a call that has failed, so that nothing it left behind may communicate. */
  readonly hasFailed: boolean;
  /** Says whether it has dealt with an error that its code threw and nothing caught. */
  absorb(error: unknown): boolean;
}

const storage = new AsyncLocalStorage<Origin>();
let lastThrown: { error: unknown; origin: Origin } | undefined;

export function runFrom<T>(origin: Origin, work: () => T): T {
  return storage.run(origin, work);
}

export function currentOrigin(): Origin | undefined {
  return storage.getStore();
}

/** Notes whose an error is, for when it has left the code that threw it. Returns the error. */
export function blame(error: unknown, origin: Origin): unknown {
  lastThrown = { error, origin };
  return error;
}

/** For a listener of uncaught errors. */
export function originOf(error: unknown): Origin | undefined {
  const thrown = lastThrown;
  lastThrown = undefined;
  return thrown && thrown.error === error ? thrown.origin : currentOrigin();
}

/** Deno has left a timer's context by the time that it reports what the timer threw. */
export function blameTimers(): void {
  for (const name of ["setTimeout", "setInterval", "setImmediate"]) {
    const original: (...args: unknown[]) => unknown = Reflect.get(globalThis, name);
    const apply = (_target: unknown, _self: unknown, [callback, ...rest]: unknown[]) => {
      const origin = currentOrigin();
      if (!origin || typeof callback !== "function") return original(callback, ...rest);
      return original(function (this: unknown, ...args: unknown[]) {
        try {
          return callback.apply(this, args);
        } catch (error) {
          throw blame(error, origin);
        }
      }, ...rest);
    };
    Reflect.set(globalThis, name, new Proxy(original, { apply }));
  }
}

export function warnOfStray(rank: number, whose: string, error: unknown): void {
  console.warn(`mpi4deno: warning: on rank ${rank}, code left by ${whose} threw`, error);
}
