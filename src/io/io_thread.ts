// The thread that carries out a rank's nonblocking transfers, and what the two share.

import { Handle } from "./handle.ts";
import { inlineModule } from "../core/inline_module.ts";
import type { Access } from "../core/layout.ts";

/** Whoever takes a transfer out of QUEUED carries it out. */
export const QUEUED = 0, RUNNING = 1, DONE = 2, LEFT_TO_RANK = 3;

/** One transfer, as posted to the thread. */
export interface Order {
  readonly path: string;
  readonly identity: string;
  readonly access: Access;
  readonly writing: boolean;
  /**
   * A place in shared memory, or an address that the rank keeps valid while this is RUNNING. Not a
   * view: `parentPort` visits each element of one, which took a second per MiB.
   */
  readonly data: { buffer: SharedArrayBuffer; byteOffset: number } | number;
  readonly state: Int32Array;
  /** Once DONE: the bytes moved, and the system calls made. */
  readonly result: Float64Array;
}

/** The source of the thread's entry module. A worker cannot start from an http URL, but can import one. */
export function ioThreadEntry(): URL {
  const source = `import { parentPort, workerData } from "node:worker_threads";
    import { carryOut } from ${JSON.stringify(import.meta.url)};
    parentPort.on("message", carryOut);
    Atomics.store(workerData, 0, 1);`;
  return new URL(inlineModule(source));
}

function bytesAt(data: Order["data"], length: number): Uint8Array {
  if (typeof data !== "number") return new Uint8Array(data.buffer, data.byteOffset, length);
  const pointer = Deno.UnsafePointer.create(BigInt(data))!;
  return new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, length));
}

/** Threads cannot share an open file, so this opens its own, and makes sure that it is the same. */
function transfer({ path, identity, access, writing, data, result }: Order): boolean {
  using file = Deno.openSync(path, { read: !writing, write: writing });
  const handle = new Handle(path, file);
  if (handle.identity() !== identity) return false;
  result[0] = handle.transfer(access, bytesAt(data, access.end - access.begin), writing);
  result[1] = handle.counters.systemCalls;
  return true;
}

export function carryOut(order: Order): void {
  if (Atomics.compareExchange(order.state, 0, QUEUED, RUNNING) !== QUEUED) return;
  let done = false;
  try {
    done = transfer(order);
  } catch {
    // The rank repeats the transfer, and so meets the system's error itself.
  }
  Atomics.store(order.state, 0, done ? DONE : LEFT_TO_RANK);
  Atomics.notify(order.state, 0);
}
