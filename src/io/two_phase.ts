// Collective transfers. In each round every aggregator takes one window of the file. The ranks
// exchange the pieces that lie in it, and the aggregator alone reads or writes it.
//
// Offsets rise with positions, so a rank's piece of a window is contiguous in its own buffer. And
// every rank knows every access, so no list of offsets is ever sent.

import { UINT8 } from "../core/element_types.ts";
import { allocScratch, type Memory } from "../memory/memory.ts";
import { failJob } from "../runtime/job.ts";
import type { Handle } from "./handle.ts";
import type { Hints } from "./hints.ts";
import { type Access, clip } from "../core/layout.ts";
import type { Payload } from "./payload.ts";
import { rounds, type Span, spanOf, windowBytesFor } from "./plan.ts";
import { agree, asIoError, type Team } from "./team.ts";
import { AggregationBuffer } from "./aggregation_buffer.ts";

/** Pieces travel in slices that are still in the cache when they are spread over the window. */
const SLICE_BYTES = 256 * 1024;
/** Small sends never wait, so this also bounds how far a sender's messages can pile up. */
const ROUNDS_PER_AGREEMENT = 16;

/** One collective read or write, as one rank sees it. */
export interface Collective {
  readonly team: Team;
  readonly handle: Handle;
  readonly hints: Hints;
  /** The user's call, and the words that complete "Cannot ..." if it fails. */
  readonly call: string;
  readonly action: string;
  readonly writing: boolean;
  /** Every rank's. Those of a read lie inside the file. */
  readonly accesses: readonly Access[];
  readonly payload: Payload;
}

const NO_BYTES = new Uint8Array(0);

class TwoPhase {
  readonly #job: Collective;
  readonly #windowBytes: number;
  readonly #sliceBytes: number;
  readonly #scratch: Memory[] = [];
  #window: AggregationBuffer | undefined;
  #slice: Uint8Array = NO_BYTES;
  /** Holds one piece of a device buffer. */
  #staged: Uint8Array = NO_BYTES;
  /** After a failure this rank goes on exchanging, so that nobody hangs, until the next agreement. */
  #failure: unknown;

  constructor(job: Collective) {
    this.#job = job;
    this.#windowBytes = windowBytesFor(job.accesses, job.hints);
    this.#sliceBytes = Math.min(SLICE_BYTES, this.#windowBytes);
  }

  run(): void {
    const { team, call, accesses, hints } = this.#job;
    let round = 0;
    for (const windows of rounds(accesses, hints.cb_nodes, this.#windowBytes)) {
      // The first round has every aggregator that any round has.
      if (round === 0) agree(team, call, () => this.#allocate(windows.has(team.rank)));
      this.#runRound(windows);
      if (++round % ROUNDS_PER_AGREEMENT === 0) this.#agree();
    }
    this.#agree();
  }

  [Symbol.dispose](): void {
    for (const memory of this.#scratch) memory.free();
  }

  #agree(): void {
    agree(this.#job.team, this.#job.call, () => {
      if (this.#failure) throw this.#failure;
    });
  }

  #attempt(step: () => void): void {
    try {
      if (!this.#failure) step();
    } catch (error) {
      this.#failure = asIoError(this.#job.action, error);
    }
  }

  #allocate(isAggregator: boolean): void {
    const { accesses, payload, writing } = this.#job;
    const { from, to } = spanOf(accesses);
    const bytes = Math.min(this.#windowBytes, to - from);
    const take = (length: number) => {
      this.#scratch.push(allocScratch(UINT8, length));
      return this.#scratch.at(-1)!.array as Uint8Array;
    };
    if (!payload.host) this.#staged = take(bytes);
    if (!isAggregator) return;
    this.#window = new AggregationBuffer(
      take(bytes),
      writing ? take(4 * Math.ceil(bytes / 32)) : NO_BYTES,
    );
    this.#slice = take(this.#sliceBytes);
  }

  #runRound(windows: Map<number, Span>): void {
    const { team, handle, accesses, writing } = this.#job;
    const own = windows.get(team.rank);
    const pieces = own ? accesses.map((access) => clip(access, own.from, own.to)) : [];
    const window = this.#window!;
    if (own) window.moveTo(own.from);
    if (own && !writing) {
      this.#attempt(() => {
        const length = spanOf(pieces).to - own.from;
        if (handle.transferAt(own.from, window.bytes.subarray(0, length), false) === length) return;
        throw new Deno.errors.UnexpectedEof("the file shrank while it was being read");
      });
    }
    // In step k a rank deals with the aggregator k above it, and serves the rank k below it.
    for (let step = 0; step < team.size; step++) {
      const aggregator = (team.rank + step) % team.size;
      const client = (team.rank - step + team.size) % team.size;
      this.#runStep(aggregator, windows.get(aggregator), client, pieces[client]);
    }
    if (own && writing) {
      this.#attempt(() => {
        for (const { offset, bytes } of window.stretches()) handle.transferAt(offset, bytes, true);
      });
    }
  }

  #runStep(aggregator: number, theirs: Span | undefined, client: number, served?: Access): void {
    const { team, accesses, payload, writing } = this.#job;
    const access = accesses[team.rank]!;
    const { begin, end } = theirs ? clip(access, theirs.from, theirs.to) : { begin: 0, end: 0 };
    const at = begin - access.begin;
    const piece = payload.host?.subarray(at, at + end - begin) ??
      this.#staged.subarray(0, end - begin);
    if (writing && !payload.host) this.#attempt(() => payload.copyOut(at, piece));
    if (aggregator !== team.rank) this.#exchange(aggregator, piece, client, served);
    else if (served) this.#window!.copy(served, piece, writing);
    if (!writing && !payload.host) this.#attempt(() => payload.copyIn(at, piece));
  }

  /** Moves this rank's piece to or from an aggregator, while it serves a client as one itself. */
  #exchange(aggregator: number, piece: Uint8Array, client: number, served?: Access): void {
    const { writing } = this.#job;
    const servedBytes = served ? served.end - served.begin : 0;
    for (let at = 0; at < Math.max(piece.length, servedBytes); at += this.#sliceBytes) {
      const own = piece.subarray(at, at + this.#sliceBytes);
      const slice = this.#slice.subarray(0, Math.max(0, servedBytes - at));
      const copy = () => {
        const begin = served!.begin + at;
        this.#window!.copy({ ...served!, begin, end: begin + slice.length }, slice, writing);
      };
      if (writing) {
        this.#swap(own, aggregator, slice, client);
        if (slice.length > 0) copy();
      } else {
        if (slice.length > 0) copy();
        this.#swap(slice, client, own, aggregator);
      }
    }
  }

  #swap(outgoing: Uint8Array, dest: number, incoming: Uint8Array, source: number): void {
    const { team } = this.#job;
    try {
      const request = outgoing.length > 0 ? team.isend(outgoing, dest) : undefined;
      if (incoming.length > 0) team.recv(incoming, { source });
      request?.wait();
    } catch (error) {
      // The other ranks cannot finish an exchange that this one has left halfway.
      throw failJob(error);
    }
  }
}

/** Collective. Fails on every rank, or on none. */
export function transferInTwoPhases(job: Collective): void {
  using transfer = new TwoPhase(job);
  transfer.run();
}
