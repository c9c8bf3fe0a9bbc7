// Slurm warns a job with SIGUSR1, on which Deno opens its inspector to every user of the host. Deno
// has no switch for that, and one handler serves both the inspector and the program's listeners. So
// with FFI the signal is muted until the program listens for it. Otherwise the inspector is closed
// as soon as it has opened.

import process from "node:process";
import { getEnvironmentData, isMainThread, setEnvironmentData } from "node:worker_threads";
import { platform } from "../../ffi/libc.ts";
import { muteSignal } from "../../ffi/signals.ts";
import { after } from "../core/timers.ts";
import { setup } from "../runtime/rank_state.ts";

/** Names a shared word, which is 1 once the launcher's thread or a rank listens. */
const HEARD = "mpi4deno.sigusr1";
/** Deno may open the inspector before our listener runs, or after. */
const CLOSE_AFTER_MS = [0, 5, 100];

let add: typeof Deno.addSignalListener | undefined;

function noteListener(): void {
  const heard = getEnvironmentData(HEARD) as Int32Array | undefined;
  if (heard && Atomics.exchange(heard, 0, 1) === 0) Atomics.notify(heard, 0);
}

/** For a thread to call before any more of the user's code runs. `process.on` comes this way too. */
export function watchForListeners(): void {
  if (add || !platform.SIGUSR1) return;
  add = Deno.addSignalListener;
  Deno.addSignalListener = (signal, listener) => {
    add!(signal, listener);
    if (signal === "SIGUSR1") noteListener();
  };
}

/** Deno has one resource for each signal that this thread listens for. NaN if it stops telling. */
function signalsHeard(): number {
  const resources = Reflect.get(Deno, Reflect.get(Deno, "internal"))?.core?.resources?.();
  return resources ? Object.values(resources).filter((kind) => kind === "signal").length : NaN;
}

const inspector = () => process.getBuiltinModule("node:inspector");

function isInspectorOpen(): boolean {
  const { state, partial } = Deno.permissions.querySync({ name: "sys" });
  return state === "granted" && !partial && inspector().url() !== undefined;
}

function guard(number: number): () => void {
  let wasAskedFor = false, unmute: (() => void) | undefined;
  const close = () => wasAskedFor || inspector().close();
  const listener = () => CLOSE_AFTER_MS.forEach((ms) => after(ms, close));
  watchForListeners();
  const before = signalsHeard();
  // This also has Deno install its handler now, and not later over the mute.
  add!("SIGUSR1", listener);
  const letThrough = () => {
    unmute = void unmute?.();
    wasAskedFor = isInspectorOpen();
  };
  const heard = new Int32Array(new SharedArrayBuffer(4));
  setEnvironmentData(HEARD, heard);
  if (isMainThread && signalsHeard() > before) unmute = muteSignal(number);
  if (!unmute) letThrough();
  else {void Promise.resolve(Atomics.waitAsync(heard, 0, 0).value).then(() =>
      unmute && letThrough()
    );}
  return () => {
    unmute = void unmute?.();
    Deno.removeSignalListener("SIGUSR1", listener);
    Atomics.notify(heard, 0);
  };
}

let jobs = 0, release: () => void;

/** Call it before a job's threads start. It holds until the returned function is called. */
export function keepInspectorShut(): () => void {
  if (!platform.SIGUSR1 || setup.memory) return () => {};
  if (jobs++ === 0) release = guard(platform.SIGUSR1);
  return () => void (--jobs === 0 && release());
}
