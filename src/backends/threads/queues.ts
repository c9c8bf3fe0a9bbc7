// The queues between threads. They are in WebAssembly, which V8 compiles once for all ranks, and
// never again when a rare branch is first taken.

import { allocBlock, freeBlock } from "../../runtime/blocks.ts";
import { heap, instantiate } from "../../runtime/heap.ts";
import { wake } from "../../runtime/job.ts";
import { QUEUE_ENDS, queueHead, workspace } from "../../runtime/layout.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { crowded } from "../../runtime/spin.ts";
import { QUEUES } from "./binaries.generated.ts";
import { ENDS_BYTES, READ_AT, WANTED, WRITE_AT, WRITE_END } from "./cells.ts";

const { words } = heap;
const { thread, threads } = setup;
const ends = workspace(thread) + QUEUE_ENDS + 64;

/**
 * x86 keeps stores in order by itself, and a fence would make each sender wait 50 ns for a cache
 * line. Without one it may miss a bell that is being armed, which only crowded ranks do often.
 */
export const FENCED: number = Number(crowded || Deno.build.arch !== "x86_64");

interface Queues {
  /** Where to put the payload of the next cell to a thread. `limit` is as for `allocBlock`. */
  reserve(to: number, bytes: number, limit: number): number;
  /** Sends that cell. `payload` is what `reserve` returned, or another block. */
  publish(to: number, context: number, tag: number, head: number, payload: number): void;
  /** The oldest cell from a thread that is wanted, or 0. It stays valid until the next call. */
  take(glances: number): number;
}

export const { reserve, publish, take }: Queues = instantiate<Queues>(QUEUES, {
  threads,
  fenced: FENCED,
  ends,
  allocBlock,
  freeBlock,
  wake,
});

/** With `from << 3` added, the index of the word that counts who wants cells from a thread, or ANY. */
export const WANTED_WORDS: number = ends + WANTED >> 2;

function reset(): void {
  words.fill(0, ends - ENDS_BYTES >> 2, ends + threads * ENDS_BYTES >> 2);
  for (let peer = 0, at = ends; peer < threads; peer++, at += ENDS_BYTES) {
    words[at + WRITE_AT >> 2] = words[at + WRITE_END >> 2] = queueHead(thread, peer);
    words[at + READ_AT >> 2] = queueHead(peer, thread);
  }
}
reset();
onReset(reset);
