// The timers and servers that a rank has left running. Deno does not list its own servers, so the
// functions that open them are wrapped.

import process from "node:process";
import { parentPort } from "node:worker_threads";

interface Releasable {
  unref(): void;
  readonly finished?: Promise<unknown>;
  readonly writableLength?: number;
}
type Opener = (...args: unknown[]) => Releasable;

/** A server goes on without its object, whereas a listener that is accepting holds its own. */
const servers = new Set<Releasable>();
const listeners: WeakRef<Releasable>[] = [];

function track(opened: Releasable): Releasable {
  if (opened.finished) {
    const forget = () => servers.delete(opened);
    servers.add(opened);
    opened.finished.then(forget, forget);
  } else listeners.push(new WeakRef(opened));
  return opened;
}

/** Reading `Deno.serve` loads it, which takes 2 ms, so that is left to a rank that uses it. */
function trackOpener(name: "serve" | "listen" | "listenTls"): void {
  const { get, value } = Object.getOwnPropertyDescriptor(Deno, name)!;
  const wrap = (open: Opener): Opener => (...args) => track(open(...args));
  let opener: Opener | undefined;
  Object.defineProperty(Deno, name, {
    get: () => opener ??= wrap(value ?? get!.call(Deno)),
    set: (replacement) => opener = replacement,
  });
}

/** For a thread to call before any of the user's code has run. */
export function trackServers(): void {
  for (const name of ["serve", "listen", "listenTls"] as const) trackOpener(name);
}

let lastCleared = 0;

/** Timers are numbered in order, so a new one tells how many there have been. */
export function clearTimers(): void {
  const latest = Number(setTimeout(() => {}));
  while (lastCleared < latest) clearTimeout(++lastCleared);
}

/** Keeps servers, and sockets with nothing left to send, from holding the event loop. */
export function releaseServers(): void {
  const ofNode: Partial<Releasable>[] = Reflect.get(process, "_getActiveHandles")?.() ?? [];
  const accepting = listeners.splice(0).map((listener) => listener.deref());
  const isSocket = (handle: object) => "address" in handle;
  for (const held of [...servers, ...accepting, ...ofNode.filter(isSocket)]) {
    if (!held?.writableLength) held?.unref?.();
  }
  servers.clear();
  parentPort!.unref();
}
