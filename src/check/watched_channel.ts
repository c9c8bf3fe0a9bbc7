// A communicator's channel as the checker sees it: it counts each message on its route.

import type { Call, Collectives } from "../calls/call.ts";
import { ANY, type Channel, type Derivation, refusedMessages } from "../calls/channel.ts";
import type { Envelope, InPlace, Received, SendMode } from "../calls/channel.ts";
import type { WindowMemory, WindowShape } from "../calls/window_memory.ts";
import type { Located } from "../core/buffers.ts";
import { fingerprintOf } from "../core/counts.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import { defer } from "../runtime/progress.ts";
import { onReset } from "../runtime/rank_state.ts";
import type { Task } from "../runtime/task.ts";
import { clock, type Time } from "./clock.ts";
import { codeOf } from "./graph_calls.ts";
import { answerNote, expectReceipt, mayHaveNotes, noteSeen, sendNote } from "./notes.ts";
import { type Birthplace, CallOrigin } from "./origins.ts";
import { ReceiptedSend } from "./receipted_send.ts";
import { EXCHANGE_TAG, messages, routeOf } from "./routes.ts";
import { current, type UserCall } from "./user_call.ts";

/** How many channels have been made of each list of ranks. Those ranks all make them in one order. */
const made = new Map<number, number>();
onReset(() => made.clear());

function numberFor(channel: Channel): number {
  const members = fingerprintOf(
    Array.from({ length: channel.size }, (_, i) => channel.worldRank(i)),
  );
  const earlier = made.get(members) ?? 0;
  made.set(members, earlier + 1);
  return earlier * 2 ** 30 + members;
}

const isOfGraph = ({ name }: UserCall) => name.startsWith("graph.");

/** A receive, and the time at which it was posted. */
interface Posting {
  readonly call: UserCall;
  readonly source: number;
  readonly tag: number;
  readonly time: Time;
  /** Its message's number on the route, if that is known beforehand. */
  readonly number: number | undefined;
}

const MOST_OVERTAKEN = 64;

/** A graph's edges may run one way, and then nothing else would make the sender wait. */
const modeFor = (mode: SendMode): SendMode => isOfGraph(current.call) ? "issend" : mode;

// V8 puts a function literal that is assigned to a property in its old generation, where it keeps
// the whole call alive until a full collection. That made each minor one take 15 ms, not 0.2.
const only = (rank: number) => () => [rank];

export class WatchedChannel implements Channel {
  readonly backend: Channel["backend"];
  readonly rank: number;
  readonly size: number;
  readonly maxTag: number;
  readonly sharesDevices: boolean;
  readonly isAllOurs: boolean;
  readonly blocksOutright: boolean;
  readonly exposesTargets: boolean;
  readonly inPlace: InPlace | undefined;
  /** The same on all of its ranks. */
  readonly id: number;
  readonly sendAside: Channel["sendAside"];
  readonly recvAside: Channel["recvAside"];
  /** The window whose communicator this is. */
  window: { readonly shape: WindowShape; readonly memory: WindowMemory } | undefined;
  readonly #inner: Channel;
  /** In the order of their posting. */
  readonly #pending = new Set<Posting>();

  constructor(inner: Channel, readonly birthplace: Birthplace) {
    this.backend = inner.backend;
    this.rank = inner.rank;
    this.size = inner.size;
    this.maxTag = inner.maxTag;
    this.sharesDevices = inner.sharesDevices;
    this.isAllOurs = inner.isAllOurs;
    this.blocksOutright = inner.blocksOutright;
    this.exposesTargets = inner.exposesTargets;
    this.id = numberFor(inner);
    this.sendAside = inner.sendAside?.bind(inner);
    this.recvAside = inner.recvAside?.bind(inner);
    this.#inner = inner;
    const { inPlace } = inner;
    this.inPlace = inPlace && {
      collectiveBytes: inPlace.collectiveBytes,
      send: (data, type, count, dest, mode) =>
        this.#sending(
          type,
          count,
          dest,
          EXCHANGE_TAG,
          () => inPlace.send(data, type, count, dest, modeFor(mode)),
        ),
      recv: (target, type, count, source, verb) =>
        this.#receiving(inPlace.recv(target, type, count, source, verb), source, EXCHANGE_TAG),
    };
  }

  send(
    data: Located,
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    mode: SendMode,
  ): Task<void> {
    return this.#sending(
      type,
      count,
      dest,
      tag,
      () => this.#inner.send(data, type, count, dest, tag, modeFor(mode)),
    );
  }

  #sending(
    type: ElementType,
    count: number,
    dest: number,
    tag: number,
    start: () => Task<void>,
  ): Task<void> {
    const route = routeOf(this.id, this.worldRank(dest), tag);
    const receiptTag = sendNote(route, current.call);
    const task = receiptTag === undefined
      ? start()
      : new ReceiptedSend(start(), expectReceipt(route, receiptTag), current.call);
    current.call.noteMessage(dest, tag);
    route.sent++;
    route.usedAt = ++messages.handled;
    route.birthplace = this.birthplace;
    route.lastCall = current.call;
    route.lastType = type;
    route.lastCount = count;
    messages.balance++;
    if (task.done) return task;
    task.missingRanks = only(route.peer);
    task.origin = new CallOrigin(current.call, this.birthplace);
    return task;
  }

  recv(
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    source: number,
    tag: number,
    verb: string,
    blocking: boolean,
  ): Task<Received> {
    const task = this.#inner.recv(target, type, capacity, source, tag, verb, blocking);
    return this.#receiving(task, source, tag);
  }

  #receiving(task: Task<Received>, source: number, tag: number): Task<Received> {
    const { call } = current, { resolve } = task;
    const number = isOfGraph(call)
      ? ++routeOf(this.id, this.worldRank(source), tag).posted
      : undefined;
    const posting = { call, source, tag, time: clock.now(), number };
    call.noteMessage(source, tag);
    if (task.done) this.#count(task, task.value, posting);
    else {
      if (clock.isInUse) this.#pending.add(posting);
      // `onDone` is the caller's to set.
      const countAndResolve = (value: Received) => {
        if (!task.done) this.#count(task, value, posting);
        return resolve.call(task, value);
      };
      task.resolve = countAndResolve;
      if (source !== ANY) task.missingRanks = only(this.worldRank(source));
      task.origin = new CallOrigin(call, this.birthplace);
    }
    return task;
  }

  /** A receive that has failed has taken a message only if it refused it. */
  #count(task: Task, value: unknown, posting: Posting): void {
    const from = task.failed ? refusedMessages.get(value as object) : value as Received;
    const overtaken = from && this.#pending.size > 0 ? this.#countOvertaken(from, posting) : 0;
    this.#pending.delete(posting);
    if (from === undefined) return;
    const { call, tag } = posting;
    const route = routeOf(this.id, this.worldRank(from.source), tag === ANY ? from.tag : tag);
    const number = ++route.received;
    route.usedAt = ++messages.handled;
    messages.balance--;
    call.whenSeen(() => noteSeen(route, number + overtaken));
    if (!mayHaveNotes() && codeOf(call) === 0) return;
    // A receive that ends later does so in the middle of a poll.
    const answer = () => answerNote(route, posting.number ?? number, call, posting.time);
    if (task.done) answer();
    else defer(answer);
  }

  /** Earlier receives that would have taken the message are busy with long ones that came before it. */
  #countOvertaken(from: Pick<Received, "source" | "tag">, posting?: Posting): number {
    let count = 0;
    for (const earlier of this.#pending.values().take(MOST_OVERTAKEN)) {
      if (earlier === posting) break;
      const { source, tag } = earlier;
      if ((source === ANY || source === from.source) && (tag === ANY || tag === from.tag)) count++;
    }
    return count;
  }

  probe(source: number, tag: number): Envelope {
    return this.#probed(this.#inner.probe(source, tag));
  }

  iprobe(source: number, tag: number): Envelope | undefined {
    const found = this.#inner.iprobe(source, tag);
    return found && this.#probed(found);
  }

  /** Seeing a message orders as much as receiving it. */
  #probed(found: Envelope): Envelope {
    const route = routeOf(this.id, this.worldRank(found.source), found.tag);
    noteSeen(route, route.received + this.#countOvertaken(found) + 1);
    return found;
  }

  offer(policy: MemoryPolicy, basic: Collectives): ReturnType<Channel["offer"]> {
    return this.#inner.offer(policy, basic);
  }

  sendPart(call: Call, data: TypedArray, dest: number, tag: number): Task<void> {
    return this.#inner.sendPart(call, data, dest, tag);
  }

  recvPart(call: Call, target: TypedArray, source: number, tag: number): Task<Received> {
    return this.#inner.recvPart(call, target, source, tag);
  }

  openWindow(shape: WindowShape): WindowMemory | undefined {
    const memory = this.#inner.openWindow(shape);
    this.window ??= memory && { shape, memory };
    return memory;
  }

  hostname(): string {
    return this.#inner.hostname();
  }

  worldRank(rank: number): number {
    return this.#inner.worldRank(rank);
  }

  derive(derivation: Derivation): Channel | undefined {
    return this.#inner.derive(derivation);
  }

  free(): void {
    this.#inner.free();
  }
}
