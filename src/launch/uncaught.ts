// Errors that nothing in a rank caught. Deno would end the thread for one, while peers still hold its
// addresses. So every such event is taken first, and the user's listeners are given a copy.

import process from "node:process";

/** Whether one of the user's listeners, of the web's kind or of Node's, deals with the error. */
function offer(event: ErrorEvent | PromiseRejectionEvent): boolean {
  const emit = process.emit.bind(process) as (name: string, ...args: unknown[]) => boolean;
  if (!dispatchEvent(event)) return true;
  if (event instanceof ErrorEvent) {
    return emit("uncaughtException", event.error, "uncaughtException");
  }
  return emit("unhandledRejection", event.reason, event.promise) ||
    emit("uncaughtException", event.reason, "unhandledRejection");
}

/** Calls `fail` with each error that the user's listeners leave, or that `mayOffer` keeps from them. */
export function catchUncaught(fail: (error: unknown) => void, mayOffer: () => boolean): void {
  let offered: Event | undefined;
  const take = (event: Event, error: unknown, copy: () => ErrorEvent | PromiseRejectionEvent) => {
    if (event === offered) return;
    event.preventDefault();
    event.stopImmediatePropagation();
    // During an offer, it is a listener that has thrown.
    if (offered || !mayOffer()) return fail(error);
    // Deno ends the thread if a listener throws inside its own report.
    queueMicrotask(() => {
      try {
        if (!offer(offered = copy())) fail(error);
      } catch (thrownByListener) {
        fail(thrownByListener);
      } finally {
        offered = undefined;
      }
    });
  };
  addEventListener("error", (event) => {
    const { error, message, filename, lineno, colno } = event;
    const init = { error, message, filename, lineno, colno, cancelable: true };
    take(event, error, () => new ErrorEvent("error", init));
  });
  addEventListener("unhandledrejection", (event) => {
    const init = { reason: event.reason, promise: event.promise, cancelable: true };
    take(event, event.reason, () => new PromiseRejectionEvent("unhandledrejection", init));
  });
}
