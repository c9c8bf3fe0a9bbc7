// The results of a `stream`, held until its consumer takes them.

import type { Feed, Sink } from "./feed.ts";

/** How many items may be read ahead of the consumer, for each rank. */
const AHEAD_PER_RANK = 256;
/** Items that are large or slow come one to a chunk, and few of those are held. */
const CHUNKS_PER_RANK = 32;

class ResultBuffer implements Sink {
  readonly largestChunk = AHEAD_PER_RANK / 4;
  /** By index if they are to be given in order, and otherwise by arrival. */
  readonly results = new Map<number, unknown>();
  taken = 0;
  outcome: { failure: { error: unknown } | undefined } | undefined;
  wake: (() => void) | undefined;
  #arrived = 0;

  constructor(readonly wantsEarlier: boolean, readonly ranks: number) {}

  room(read: number, chunk: number): number {
    const perRank = Math.max(2 * chunk, Math.min(AHEAD_PER_RANK, CHUNKS_PER_RANK * chunk));
    return this.ranks * perRank - (read - this.taken);
  }

  put(index: number, result: unknown): void {
    this.results.set(this.wantsEarlier ? index : this.#arrived++, result);
  }

  flush(): void {
    this.wake?.();
  }

  end(failure: { error: unknown } | undefined): void {
    this.outcome = { failure };
    this.flush();
  }
}

/** Nothing is read before the first result is asked for. Leaving the loop stops the rest. */
export async function* streamResults(
  open: (sink: Sink) => Feed,
  ranks: number,
  ordered: boolean,
  signal: AbortSignal | undefined,
): AsyncGenerator<unknown> {
  const buffer = new ResultBuffer(ordered, ranks), { results } = buffer, feed = open(buffer);
  try {
    for (;;) {
      feed.pump();
      if (signal?.aborted) throw feed.abortedError;
      if (results.has(buffer.taken)) {
        const result = results.get(buffer.taken);
        results.delete(buffer.taken++);
        yield result;
      } else if (buffer.outcome?.failure) throw buffer.outcome.failure.error;
      else if (buffer.outcome) return;
      else await new Promise<void>((resolve) => buffer.wake = resolve);
    }
  } finally {
    feed.leave();
  }
}
