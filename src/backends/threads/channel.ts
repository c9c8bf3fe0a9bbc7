import type { MemoryPolicy } from "../../cuda/policy.ts";
import { elementCount, type Located, onHost } from "../../core/buffers.ts";
import {
  copyOf,
  type ElementType,
  elementTypeOf,
  type TypedArray,
} from "../../core/element_types.ts";
import type { Signature } from "../../core/signature.ts";
import { FOR_BOARDS, tryAllocBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import { jobStopped } from "../../runtime/job.ts";
import { boardBytes, clearBoard, WORLD_BOARD } from "../../runtime/layout.ts";
import { progress } from "../../runtime/progress.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { PlainTask, type Task, type Waitable } from "../../runtime/task.ts";
import { complete, GLANCES, idle } from "../../runtime/wait.ts";
import { ANY, type Channel, type Derivation, describeMatch } from "../../calls/channel.ts";
import type { Envelope, Received, SendMode } from "../../calls/channel.ts";
import { Ledger } from "./audit.ts";
import type { Board } from "./board.ts";
import * as cells from "./cells.ts";
import { listening, nothingBefore, post } from "./engine.ts";
import { Group } from "./group.ts";
import { type Mailbox, mailboxOf } from "./mailbox.ts";
import * as queues from "./queues.ts";
import { envelopeOf, Receive, receiveEager } from "./receive.ts";
import { address, LargeSend, sendEager, sign } from "./send.ts";

const { words } = heap;
const { peek, pop } = queues;
const { CONTEXT, EAGER, TAG, eagerBytesOf, packHead } = cells;
const { eager_bytes: EAGER_BYTES, board_ranks: BOARD_RANKS } = setup.tuning;
const TIMED = setup.timeout !== Infinity;
const SENT = new PlainTask<void>("send").resolve();

/** In one collective of this many, sends wait for their receives, so that no rank runs far ahead. */
const PACE = 256;

/** Above every context that this thread has used. */
let nextContext = 2;
onReset(() => nextContext = 2);

/** A blocking call's wait for a message, reused from call to call. */
class Lookout implements Waitable {
  verb = "";
  source = ANY;
  tag = ANY;
  readonly #group: Group;

  constructor(group: Group) {
    this.#group = group;
  }

  aim(verb: string, source: number, tag: number): this {
    this.verb = verb;
    this.source = source;
    this.tag = tag;
    return this;
  }

  describe(): string {
    return `${this.verb}(${describeMatch(this.#group.nameRank(this.source), this.tag)})`;
  }

  missingRanks(): number[] {
    return this.#group.candidates(this.source);
  }
}

/** A communicator's traffic between threads of one process. */
export class ThreadsChannel implements Channel {
  readonly backend = "threads";
  readonly maxTag = 2 ** 31 - 1;
  readonly rank: number;
  readonly size: number;
  readonly sharesDevices: boolean;
  /** Absent on a large communicator, or when the heap is too full for one. */
  readonly board: Board | undefined;
  readonly #group: Group;
  readonly #context: number;
  readonly #threads: Int32Array;
  readonly #messages: Mailbox;
  readonly #parts: Mailbox;
  readonly #ledger: Ledger;
  readonly #lookout: Lookout;

  static world(policy: MemoryPolicy): ThreadsChannel {
    const threads = Array.from({ length: setup.threads }, (_, thread) => thread);
    const group = new Group(0, threads, policy.buffers !== "host", policy);
    return new ThreadsChannel(group, threads.length <= BOARD_RANKS ? WORLD_BOARD : 0);
  }

  private constructor(group: Group, boardOffset: number) {
    this.rank = group.rank;
    this.size = group.threads.length;
    this.sharesDevices = group.sharesDevices;
    this.#group = group;
    this.#context = group.context;
    this.#threads = group.threads;
    this.#messages = mailboxOf(group.context);
    this.#parts = mailboxOf(group.context + 1);
    this.#ledger = new Ledger(group, boardOffset);
    this.board = this.#ledger.board;
    this.#lookout = new Lookout(group);
  }

  send(data: Located, type: ElementType, count: number, dest: number, tag: number): void {
    if (count * type.bytes > EAGER_BYTES) complete(this.isend(data, type, dest, tag, "send"));
    else sendEager(this.#threads[dest]!, this.#context, tag, data, type, count, undefined);
  }

  isend(data: Located, type: ElementType, dest: number, tag: number, mode: SendMode): Task<void> {
    const to = this.#threads[dest]!, count = elementCount(data);
    if (count * type.bytes <= EAGER_BYTES && mode !== "ssend") {
      sendEager(to, this.#context, tag, data, type, count, undefined);
      return SENT;
    }
    const cell = address(to, this.#context, tag);
    if (mode !== "send" || dest !== this.rank || !onHost(data)) {
      return new LargeSend(cell, this.#group, dest, data, type, mode);
    }
    // A rank cannot wait for its own receive, so this message gets a copy to wait in.
    new LargeSend(cell, this.#group, dest, copyOf(data, type), type, mode);
    return SENT;
  }

  recv(
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    source: number,
    tag: number,
    verb: string,
  ): Received {
    // The common case needs no matching: the next cell from the source is the message.
    const from = this.#group.threadOf(source);
    for (let round = 0; nothingBefore(this.#messages, from, tag);) {
      const cell = peek(from, round === 0 ? GLANCES : 0);
      if (cell === 0) {
        round = idle(round, round === 0 ? this.#lookout.aim(verb, source, tag) : this.#lookout);
        continue;
      }
      const head = words[cell >> 2]!, sentTag = words[cell + TAG >> 2]!;
      const bytes = eagerBytesOf(head), count = bytes >> type.shift;
      if (
        head !== packHead(EAGER, type.code, bytes) ||
        words[cell + CONTEXT >> 2] !== this.#context || (tag !== ANY && tag !== sentTag) ||
        (count > capacity && target !== undefined)
      ) break;
      pop(from);
      return { data: receiveEager(cell, from, target, type, count), source, tag: sentTag, count };
    }
    return complete(this.irecv(target, type, source, tag, verb));
  }

  irecv(
    target: Located | undefined,
    type: ElementType,
    source: number,
    tag: number,
    verb: string,
  ): Task<Received> {
    const receive = new Receive(this.#group, this.#messages, target, type, source, tag, verb);
    post(this.#messages, receive);
    return receive;
  }

  #find(source: number, tag: number): Envelope | undefined {
    const arrival = this.#messages.findArrival(this.#group.threadOf(source), tag);
    return arrival && envelopeOf(arrival.cell, this.#group.ranks[arrival.from]!);
  }

  probe(source: number, tag: number): Envelope {
    const lookout = this.#lookout.aim("probe", source, tag);
    return listening(() => {
      for (let round = 0;; round = idle(round, lookout)) {
        const envelope = this.#find(source, tag);
        if (envelope) return envelope;
      }
    });
  }

  iprobe(source: number, tag: number): Envelope | undefined {
    // The bound only matters against a sender who never pauses.
    for (let batches = 0;; batches++) {
      const envelope = this.#find(source, tag);
      if (envelope || batches === 4096 || !listening(progress)) return envelope;
    }
  }

  noteCollective(call: Signature): void {
    this.#ledger.record(call);
    if (TIMED) this.#group.announce(call);
  }

  sendPart(call: Signature, lane: number, data: TypedArray, dest: number): Task<void> {
    const to = this.#threads[dest]!, type = elementTypeOf(data)!, count = elementCount(data);
    const context = this.#context + 1, tag = 2 * call.index + lane;
    if (count * type.bytes <= EAGER_BYTES && call.index % PACE !== PACE - 1) {
      sendEager(to, context, tag, data, type, count, call);
      return SENT;
    }
    const cell = address(to, context, tag);
    sign(cell, call);
    return new LargeSend(cell, this.#group, dest, data, type, call);
  }

  recvPart(
    call: Signature,
    lane: number,
    target: TypedArray | undefined,
    type: ElementType,
    source: number,
  ): Task<Received> {
    const tag = 2 * call.index + lane;
    const receive = new Receive(this.#group, this.#parts, target, type, source, tag, call);
    post(this.#parts, receive);
    return receive;
  }

  worldRank(rank: number): number {
    return this.#threads[rank]!;
  }

  derive({ color, key, policy, exchange }: Derivation): ThreadsChannel | undefined {
    const ours = Float64Array.of(color ?? -1, key, nextContext, Number(policy.buffers === "host"));
    const all = exchange(ours);
    const entries = Array.from(this.#threads, (thread, rank) => {
      const [color, key, context, hostOnly] = all.subarray(rank * ours.length);
      return { thread, rank, color, key: key!, context: context!, hostOnly };
    });
    const context = Math.max(...entries.map((entry) => entry.context));
    nextContext = context + 2;
    const members = entries.filter((entry) => entry.color === color).sort((a, b) => a.key - b.key);

    // The first member makes the board, and a second exchange tells the others where it is.
    const leader = members[0]?.rank;
    const leads = leader === this.rank && members.length <= BOARD_RANKS;
    const made = leads ? tryAllocBlock(boardBytes(members.length), FOR_BOARDS) : 0;
    if (made !== 0) clearBoard(words, made, members.length);
    const boards = exchange(Float64Array.of(made));
    if (leader === undefined) return undefined;

    const sharesDevices = members.every((member) => !member.hostOnly);
    const group = new Group(context, members.map(({ thread }) => thread), sharesDevices, policy);
    return new ThreadsChannel(group, boards[leader]! | 0);
  }

  free(): void {
    // A pool may already have wiped the heap for its next call.
    if (jobStopped()) return;
    try {
      this.#ledger.close();
    } catch {
      // A disagreement has stopped the job, and the launch reports it.
    }
  }
}
