// One module that all of a job's ranks on a device use. The first to need it loads it, and the last
// to end unloads it.
import { heap } from "../runtime/heap.ts";
import { sharedModuleOf } from "../runtime/layout.ts";
import { type Device, releaseAtRankEnd } from "./device.ts";
import { openModule } from "./loader.ts";
import type { Module } from "./module.ts";

const LOCK = 0, USERS = 1, HANDLE_OFFSET = 8;

function whileLocked<T>(words: Int32Array, action: () => T): T {
  while (Atomics.exchange(words, LOCK, 1) !== 0) Atomics.wait(words, LOCK, 1);
  try {
    return action();
  } finally {
    Atomics.store(words, LOCK, 0);
    Atomics.notify(words, LOCK, 1);
  }
}

/** Makes this rank a user of the module until it ends. A device has room for one such module. */
export function joinSharedModule(device: Device, ptx: () => string, action: string): Module {
  const place = sharedModuleOf(device.index);
  const words = new Int32Array(heap.buffer, place, 2);
  const handle = new BigUint64Array(heap.buffer, place + HANDLE_OFFSET, 1);
  return whileLocked(words, () => {
    const module = openModule(device, ptx, action, words[USERS] === 0 ? undefined : handle[0]);
    handle[0] = module.handle;
    words[USERS]!++;
    releaseAtRankEnd(() => whileLocked(words, () => --words[USERS]! === 0 && module.unload()));
    return module;
  });
}
