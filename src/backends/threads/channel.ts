import type { Call, Collectives } from "../../calls/call.ts";
import { type Channel, type Derivation, describeMatch } from "../../calls/channel.ts";
import type { Envelope, InPlace, Received, SendMode } from "../../calls/channel.ts";
import type { WindowMemory, WindowShape } from "../../calls/window_memory.ts";
import * as buffers from "../../core/buffers.ts";
import type { Located } from "../../core/buffers.ts";
import {
  copyOf,
  type ElementType,
  elementTypeOf,
  FLOAT64,
  lengthOf,
  type TypedArray,
} from "../../core/element_types.ts";
import type { MemoryPolicy } from "../../cuda/policy.ts";
import * as blocks from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import * as heapCopy from "../../runtime/heap_copy.ts";
import { failJob, jobStopped } from "../../runtime/job.ts";
import { worldBoard } from "../../runtime/layout.ts";
import { progress } from "../../runtime/progress.ts";
import { setup } from "../../runtime/rank_state.ts";
import { Scattered } from "../../runtime/scattered.ts";
import * as tasks from "../../runtime/task.ts";
import type { Task } from "../../runtime/task.ts";
import { idle } from "../../runtime/wait.ts";
import { Board, createBoard } from "./board.ts";
import * as cells from "./cells.ts";
import { SharedCollectives } from "./collectives/component.ts";
import { scatteredBytesFor } from "./collectives/long.ts";
import * as engine from "./engine.ts";
import { Group } from "./group.ts";
import { abandonMailboxes } from "./leftovers.ts";
import { contexts, type Mailbox, openMailbox } from "./mailbox.ts";
import { Outflow } from "./outflow.ts";
import * as queues from "./queues.ts";
import * as receiving from "./receive.ts";
import { openThreadsWindow } from "./window.ts";

const { onHost } = buffers;
const { FOR_MESSAGES, FOR_PROTOCOL } = blocks;
const { copyIn } = heapCopy;
const { DONE } = tasks;
const { EAGER } = cells;
const { listening, post } = engine;
const { publish, reserve } = queues;
const { envelopeOf, ExactReceive, Receive } = receiving;
const EAGER_BYTES = setup.tuning.eager_bytes;

/** The parts of long collectives have the tags 0 and 1. */
const EXCHANGE_TAG = 2, ASIDE_TAG = 3;

/** A communicator's traffic between threads of one process. */
export class ThreadsChannel implements Channel {
  readonly backend = "threads";
  readonly maxTag = 2 ** 31 - 1;
  readonly rank: number;
  readonly size: number;
  readonly sharesDevices: boolean;
  readonly isAllOurs = true;
  readonly blocksOutright = false;
  readonly exposesTargets = false;
  readonly #group: Group;
  readonly #context: number;
  readonly #threads: Int32Array;
  readonly #messages: Mailbox;
  readonly #parts: Mailbox;
  readonly #board: Board;
  #inPlace: InPlace | undefined;

  static world(policy: MemoryPolicy): ThreadsChannel {
    const threads = Array.from({ length: setup.threads }, (_, thread) => thread);
    const group = new Group(0, threads, policy.buffers !== "host", policy);
    return new ThreadsChannel(group, worldBoard(setup.threads));
  }

  private constructor(group: Group, boardOffset: number) {
    this.rank = group.rank;
    this.size = group.threads.length;
    this.sharesDevices = group.sharesDevices;
    this.#group = group;
    this.#context = group.context;
    this.#threads = group.threads;
    this.#messages = openMailbox(group.context);
    this.#parts = openMailbox(group.context + 1);
    this.#board = new Board(group, boardOffset);
  }

  get inPlace(): InPlace {
    return this.#inPlace ??= {
      collectiveBytes: scatteredBytesFor(this.size),
      send: (data, type, count, dest, mode) =>
        this.send(data, type, count, dest, EXCHANGE_TAG, mode, this.#context + 1),
      recv: (target, type, count, source, verb) => {
        const group = this.#group, parts = this.#parts, from = this.#threads[source]!;
        const receive = new ExactReceive(
          group,
          parts,
          target,
          type,
          count,
          from,
          EXCHANGE_TAG,
          verb,
        );
        post(parts, receive);
        return receive;
      },
    };
  }

  offer(_policy: MemoryPolicy, basic: Collectives): ReturnType<Channel["offer"]> {
    const large = setup.ffi
      ? "large ones use each other's buffers directly"
      : "large ones pass through it, since a single copy needs --allow-ffi";
    const collectives = new SharedCollectives(this, this.#board, basic);
    return { name: "shared", reason: `small calls meet in shared memory; ${large}`, collectives };
  }

  send(
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
    context: number = this.#context,
  ): Task<void> {
    const bytes = count * type.bytes;
    if (bytes > EAGER_BYTES || mode === "ssend" || mode === "issend") {
      // A rank cannot wait for its own receive, so such a message gets a copy to wait in.
      const copy = mode === "send" && dest === this.rank &&
        (onHost(data) ? copyOf(data, type) : data instanceof Scattered && data.toArray());
      const outflow = new Outflow(this.#group, context, copy || data, type, count, dest, tag, mode);
      return copy ? DONE : outflow;
    }
    const to = this.#threads[dest]!;
    const payload = reserve(to, bytes, context === this.#context ? FOR_MESSAGES : FOR_PROTOCOL);
    if (onHost(data)) copyIn(payload, data, type, count);
    else {
      data.read(0, heap.address + payload, bytes);
      data.finish();
    }
    publish(to, context, tag, EAGER | type.code << 4 | bytes << 8, payload);
    return DONE;
  }

  recv(
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    source: number,
    tag: number,
    verb: string,
    _blocking: boolean,
    mailbox: Mailbox = this.#messages,
  ): Task<Received> {
    const from = source < 0 ? source : this.#threads[source]!;
    const receive = new Receive(this.#group, mailbox, target, type, capacity, from, tag, verb);
    post(mailbox, receive);
    return receive;
  }

  #find(source: number, tag: number): Envelope | undefined {
    const arrival = this.#messages.findArrival(this.#group.threadOf(source), tag);
    return arrival && envelopeOf(arrival.cell, this.#group.ranks[arrival.from]!);
  }

  probe(source: number, tag: number): Envelope {
    const group = this.#group;
    const subject = {
      describe: () => `probe(${describeMatch(group.nameRank(source), tag)})`,
      missingRanks: () => group.candidates(source),
    };
    return listening(group.threadOf(source), () => {
      for (let round = 0;; round = idle(round, subject)) {
        const envelope = this.#find(source, tag);
        if (envelope) return envelope;
      }
    });
  }

  iprobe(source: number, tag: number): Envelope | undefined {
    const from = this.#group.threadOf(source);
    // The bound only matters against a sender who never pauses.
    for (let batches = 0;; batches++) {
      const envelope = this.#find(source, tag);
      if (envelope || batches === 4096 || !listening(from, progress)) return envelope;
    }
  }

  sendPart(_call: Call, data: TypedArray, dest: number, tag: number): Task<void> {
    return this.send(
      data,
      elementTypeOf(data)!,
      lengthOf(data),
      dest,
      tag & 1,
      "isend",
      this.#context + 1,
    );
  }

  /** Calls run one after the other, so the last bit of a tag is enough. */
  recvPart(_call: Call, target: TypedArray, source: number, tag: number): Task<Received> {
    const type = elementTypeOf(target)!;
    return this.recv(target, type, lengthOf(target), source, tag & 1, "recv", false, this.#parts);
  }

  sendAside(values: Float64Array, dest: number): Task<void> {
    return this.send(values, FLOAT64, values.length, dest, ASIDE_TAG, "isend", this.#context + 1);
  }

  recvAside(target: Float64Array, source: number, verb: string): Task<Received> {
    return this.recv(target, FLOAT64, target.length, source, ASIDE_TAG, verb, false, this.#parts);
  }

  openWindow(shape: WindowShape): WindowMemory | undefined {
    return openThreadsWindow(this.#group, shape);
  }

  hostname(): string {
    const { state } = Deno.permissions.querySync({ name: "sys", kind: "hostname" });
    return state === "granted" ? Deno.hostname() : "localhost";
  }

  worldRank(rank: number): number {
    return this.#threads[rank]!;
  }

  derive({ color, key, among, policy, exchange }: Derivation): ThreadsChannel | undefined {
    const ours = Float64Array.of(
      color ?? -1,
      key,
      contexts.next,
      Number(policy.buffers === "host"),
    );
    const all = exchange(ours);
    const entries = Array.from(among ?? this.#threads.keys(), (rank, place) => {
      const [color, key, context, hostOnly] = all.subarray(place * ours.length);
      return {
        thread: this.#threads[rank]!,
        rank,
        place,
        color,
        key: key!,
        context: context!,
        hostOnly,
      };
    });
    const context = Math.max(...entries.map((entry) => entry.context));
    const members = entries.filter((entry) => entry.color === color).sort((a, b) => a.key - b.key);

    // The first member makes the board, and a second exchange tells the others where it is.
    const leader = members[0];
    let made = 0;
    try {
      if (leader?.rank === this.rank) made = createBoard(members.length);
    } catch (error) {
      throw failJob(error);
    }
    const boards = exchange(Float64Array.of(made));
    if (leader === undefined) return undefined;

    const sharesDevices = members.every((member) => !member.hostOnly);
    const group = new Group(context, members.map(({ thread }) => thread), sharesDevices, policy);
    return new ThreadsChannel(group, boards[leader.place]! | 0);
  }

  free(): void {
    // A pool may already have wiped the heap for its next call.
    if (jobStopped()) return;
    try {
      abandonMailboxes(this.#context, this.#context + 1);
      this.#board.close();
    } catch (error) {
      // The launch reports it.
      failJob(error);
    }
  }
}
