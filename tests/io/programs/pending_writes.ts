// Nonblocking writes that nobody waits for.
//
//   pending_writes.ts PATH
import { assert, assertEquals, assertThrows } from "@std/assert";
import { Worker } from "node:worker_threads";
import { launch, MpiError, MpiRequest } from "../../../mod.ts";
import { BackgroundTransfer } from "../../../src/bundle/internals.generated.js";
import { intercept } from "./faults.ts";

const CREATE = { read: true, write: true, create: true };

export function leave(comm, path, bytes) {
  const data = new Uint8Array(bytes).fill(comm.rank + 1);
  comm.openFile(path, CREATE).iwriteAt(comm.rank * bytes, data);
}

const ENDINGS = {
  nothing() {},
  wait: (_, request) => assertThrows(() => request.wait(), MpiError),
  waitAll: (_, request) => assertThrows(() => MpiRequest.waitAll([request]), MpiError),
  await: (_, request) => request.catch(() => {}),
  sync: (file) => assertThrows(() => file.sync(), MpiError, "No space"),
  close: (file) => assertThrows(() => file.close(), MpiError, "No space"),
  dispose: (file) => assertThrows(() => file[Symbol.dispose](), MpiError, "No space"),
};

export async function writeToFullDisk(comm, bytes, ending, disposes) {
  const file = comm.openFile("/dev/full", { write: true });
  await ENDINGS[ending](file, file.iwriteAt(0, new Uint8Array(bytes)));
  if (disposes) file[Symbol.dispose]();
}

export function smallWriteFailsUnseen(comm, path) {
  const file = comm.openFile(path, CREATE);
  using _ = intercept("writeSync", () => assert(false, "refused"));
  const [first] = [file.iwriteAt(0, new Uint8Array(1)), file.iwriteAt(1, new Uint8Array(1))];
  assertThrows(() => first.wait(), MpiError);
}

/** Posts writes that the thread never takes up, and counts how often each is looked at. */
export function postMany(comm, path, count) {
  using file = comm.openFile(path, CREATE);
  // Strided, so that even two bytes are left for later.
  file.setView({ type: Uint8Array, subarray: { shape: [2], start: [0], count: [1] } });
  const { prototype } = BackgroundTransfer, { poll, conflictsWith } = prototype;
  const { postMessage } = Worker.prototype;
  let polls = 0, comparisons = 0;
  Worker.prototype.postMessage = () => {};
  prototype.poll = function () {
    return polls++, poll.call(this);
  };
  prototype.conflictsWith = function (...args) {
    return comparisons++, conflictsWith.apply(this, args);
  };
  const requests = Array.from(
    { length: count },
    (_, i) => file.iwriteAt(2 * i, Uint8Array.of(i, i)),
  );
  assert(polls <= 3 * count && comparisons <= 1024 * count, `${polls}, ${comparisons}`);
  Object.assign(prototype, { poll, conflictsWith });
  Worker.prototype.postMessage = postMessage;
  const found = new Uint8Array(2 * count);
  file.readAt(0, found);
  assert(found.every((byte, i) => byte === (i >> 1 & 255)));
  assertEquals(new Set(MpiRequest.waitAll(requests)), new Set([2]));
}

export default function writeAndWait(comm, path) {
  using file = comm.openFile(path, CREATE);
  assertEquals(file.iwriteAt(comm.rank << 16, new Uint8Array(1 << 16)).wait(), 1 << 16);
  file.close();
}

if (import.meta.main) await launch(import.meta.url, { ranks: 8, args: Deno.args });
