// Refuses to transfer a buffer whose address a request is using: the memory could be released
// while another rank, libmpi or a file thread still reads or writes it. V8 can only forbid a
// transfer for good, so the functions that make one are wrapped.

import { Worker as NodeWorker } from "node:worker_threads";
import { pending } from "./pending.ts";

type Method = (this: unknown, ...args: unknown[]) => unknown;

function refuseIfHeld(buffer: unknown): void {
  const holder = pending.find(({ task }) => task.buffers().some((held) => held.buffer === buffer));
  if (!holder) return;
  throw new TypeError(
    `Cannot transfer a buffer that ${holder.task.describe()} is using; wait for that request first`,
  );
}

/** `taken` says which buffers a call would take away. */
function guard(
  owner: object,
  name: string,
  taken: (self: unknown, args: unknown[]) => Iterable<unknown>,
): void {
  const original: Method | undefined = Reflect.get(owner, name);
  if (!original) return;
  const guarded: Method = function (...args) {
    try {
      if (pending.length > 0) { for (const buffer of taken(this, args)) refuseIfHeld(buffer); }
    } catch (error) {
      if (name === "read") return Promise.reject(error);
      throw error;
    }
    return original.apply(this, args);
  };
  Reflect.set(owner, name, Object.defineProperty(guarded, "name", { value: name }));
}

/** A list that can be read only once is read for the caller too. */
function transferList(_self: unknown, args: unknown[]): unknown[] {
  const given = Object(args[1]);
  if (Symbol.iterator in given) return args[1] = [...given];
  const transfer = [...given.transfer ?? []];
  if (transfer.length > 0) args[1] = { ...given, transfer };
  return transfer;
}

/** For a thread to call before any of the user's code has run. */
export function guardTransfers(): void {
  for (const name of ["transfer", "transferToFixedLength"]) {
    guard(ArrayBuffer.prototype, name, (self) => [self]);
  }
  guard(globalThis, "structuredClone", transferList);
  for (const owner of [globalThis, MessagePort.prototype, Worker.prototype, NodeWorker.prototype]) {
    guard(owner, "postMessage", transferList);
  }
  const viewed = (_self: unknown, [view]: unknown[]) => [Object(view).buffer];
  guard(ReadableByteStreamController.prototype, "enqueue", viewed);
  guard(ReadableStreamBYOBReader.prototype, "read", viewed);
  guard(ReadableStreamBYOBRequest.prototype, "respondWithNewView", viewed);
}
