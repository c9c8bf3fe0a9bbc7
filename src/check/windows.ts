// The calls of a window, as the checker watches them.

import { Communicator } from "../comm/communicator.ts";
import { MpiWindow } from "../comm/windows/window.ts";
import type { Selection } from "../memory/selection.ts";
import { newestContext } from "./contexts.ts";
import { verifyKind } from "./kinds.ts";
import { filled, none, read } from "./operands.ts";
import type { UserCall } from "./user_call.ts";
import { type Span, WatchedWindow } from "./watched_window.ts";
import { replaceMethod, type Verb, watchMethods } from "./wrapping.ts";

const windows = new WeakMap<MpiWindow, WatchedWindow>();

type Run = (
  window: WatchedWindow,
  call: UserCall,
  span: Span,
  invoke: () => unknown,
  buffer: Selection,
) => unknown;

/** For a call whose buffer comes first, and whose rank is the argument at `at`. */
function moving(operandsAt: typeof read, at: number, run: Run): Verb<MpiWindow> {
  return {
    operands: (args) => operandsAt(args, 0),
    isRemembered: true,
    run(self, invoke, args, call) {
      const window = windows.get(self)!, buffer = operandsAt(args, 0)[0]?.whole;
      // A window that is sure of host memory passes an array on unseen.
      if (buffer) verifyKind(call.name, window.policy, buffer.base);
      const span = buffer && window.spanOf(buffer.length, args[at], args[at + 1]);
      return span ? run(window, call, span, invoke, buffer) : invoke();
    },
  };
}

export function watchWindows(): void {
  const { prototype } = MpiWindow;
  for (const name of ["allocWindow", "allocShared"]) {
    replaceMethod(Communicator.prototype, name, (_comm, invoke) => {
      const window = invoke() as MpiWindow;
      windows.set(window, new WatchedWindow(newestContext("window")));
      return window;
    });
  }
  const get = moving(filled, 1, (window, call, span, invoke) => window.get(call, span, invoke));
  const fetching: Verb<MpiWindow> = {
    operands: none,
    isRemembered: true,
    run(self, invoke, [, , part, offset], call) {
      const window = windows.get(self)!, span = window.spanOf(1, part, offset);
      return span ? window.update(call, span, true, invoke) : invoke();
    },
  };
  watchMethods<MpiWindow>(prototype, "window.", {
    put: moving(
      read,
      1,
      (window, call, span, invoke, data) => window.put(call, span, data, invoke),
    ),
    get,
    iget: { ...get, givesRequest: true },
    accumulate: moving(
      read,
      2,
      (window, call, span, invoke) => window.update(call, span, false, invoke),
    ),
    fetchAndOp: fetching,
    compareExchange: fetching,
    lock: {
      operands: none,
      isRemembered: true,
      run(self, invoke, [part, options], call) {
        const lock = invoke() as Disposable;
        return windows.get(self)!.lock(call, part as number, Object(options).shared === true, lock);
      },
    },
  });
  replaceMethod<MpiWindow>(prototype, "flush", (self, invoke, [part]) => {
    invoke();
    windows.get(self)!.flush(part as number | undefined);
  });
  replaceMethod<MpiWindow>(prototype, "fence", (self, invoke) => windows.get(self)!.fence(invoke));
  replaceMethod<MpiWindow>(prototype, "close", (self, invoke) => windows.get(self)!.close(invoke));
  replaceMethod<MpiWindow>(prototype, Symbol.dispose, (self, invoke) => {
    windows.get(self)!.unlockAll();
    invoke();
  });
}
