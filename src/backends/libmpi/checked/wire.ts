// The frames of all communicators travel on one private duplicate of the world. Sending never waits,
// and no receive is posted that a frame could overrun. Long data goes on a second duplicate.

import type { Handle } from "../../../../ffi/mpi/library.ts";
import { viewAt } from "../../../../ffi/mpi/memory.ts";
import { MpiError } from "../../../core/errors.ts";
import * as lib from "../library.ts";
import { At, CAPACITY, Frame, HEADER_BYTES, Kind } from "./frame.ts";

const { answer, check, job, message, MPI, mpi, native, Slot, status } = lib;
const { BYTE, ANY_SOURCE } = MPI;

const FRAMES = lib.handleFrom(job.duplicates![0]);
export const DATA: Handle = lib.handleFrom(job.duplicates![1]);
const { rank: SELF } = lib.placeIn(FRAMES);
const FRAME_BYTES = HEADER_BYTES + CAPACITY;
/** A rank may begin its next launch while another is still listening in this one. */
const TAG = job.serial % 32768;
/** Libraries slow down or stall with many sends pending, so beyond these the frames wait here. */
const IN_FLIGHT = 32;
/** Open MPI is faster with a receive posted, and MPICH if it probes. */
const POSTS_RECEIVE = lib.isOpenMpi();

/** A frame that libmpi can be given. Its memory is the C library's, which outlives this thread. */
class Carrier {
  readonly pointer = native.malloc(BigInt(FRAME_BYTES));
  readonly request = new Slot(2);
  readonly frame: Frame;

  constructor() {
    if (!this.pointer) throw new MpiError("OUT_OF_MEMORY", "Cannot send: malloc has no memory");
    this.frame = new Frame(viewAt(Deno.UnsafePointer.value(this.pointer), FRAME_BYTES).buffer);
  }

  send(dest: number): void {
    const bytes = HEADER_BYTES + this.frame.ints[At.Bytes]! | 0, { pointer } = this.request;
    check(mpi.isendFromPointer(this.pointer, bytes, BYTE, dest, TAG, FRAMES, pointer), "send");
  }

  hasEnded(): boolean {
    check(mpi.MPI_Test(this.request.pointer, answer.pointer, status.pointer), "communicate");
    return answer.ints[0] !== 0;
  }
}

/** The traffic with one other rank. */
class Link {
  sent = 0;
  received = 0;
  readonly flying: Carrier[] = [];
  backlog: (ArrayBuffer | undefined)[] = [];
  /** The first of the backlog that has not been sent. */
  next = 0;
  /** Open MPI on libfabric can hand frames to a wildcard receive out of order. */
  early: Map<number, ArrayBuffer> | undefined = undefined;

  constructor(readonly rank: number) {}
}

const links: (Link | undefined)[] = new Array(lib.placeIn(FRAMES).size).fill(undefined);
export const linkTo = (rank: number): Link => links[rank] ??= new Link(rank);
/** The links that have frames in flight. */
const busy: Link[] = [];
const spares: Carrier[] = [];
const inbox = new Carrier();

export const wire = {
  /** Where the next frame is written. */
  draft: new Carrier(),
  isListening: false,
  /** Takes a frame, which is valid until it returns. Says whether that ended a wait. */
  deliver: (_frame: Frame): boolean => false,
};

/** For each lane, the frames of its collectives that libmpi has not finished sending. */
const debts = new Map<number, { frames: number; listeners: (() => void)[] }>();
const due: (() => void)[] = [];

const isOwed = (ints: Int32Array) => ints[At.Kind] === Kind.Round || ints[At.Kind] === Kind.Part;

function owe(lane: number): void {
  if (!debts.has(lane)) debts.set(lane, { frames: 0, listeners: [] });
  debts.get(lane)!.frames++;
}

function pay(lane: number): void {
  const debt = debts.get(lane)!;
  if (--debt.frames > 0) return;
  debts.delete(lane);
  for (const listener of debt.listeners) due.push(listener);
}

/** libmpi may send only while it is called, so a collective must not end while this holds. */
export const isInDebt = (lane: number): boolean => debts.size > 0 && debts.has(lane);

/** Has a poll call `listener` when a lane is no longer in debt. */
export function whenPaid(lane: number, listener: () => void): void {
  debts.get(lane)!.listeners.push(listener);
}

/** Sends the draft to a rank of the world. */
export function transmit(dest: number): void {
  const carrier = wire.draft, { frame } = carrier, { ints } = frame, link = linkTo(dest);
  ints[At.From] = SELF;
  if (dest === SELF) return void wire.deliver(frame);
  ints[At.Order] = link.sent;
  link.sent = link.sent + 1 | 0;
  if (link.flying.length > 0) sweep(link);
  const isFull = link.flying.length === IN_FLIGHT;
  if (!isFull) carrier.send(dest);
  if (link.flying.length === 0 && carrier.hasEnded()) return;
  if (isOwed(ints)) owe(ints[At.Lane]!);
  if (isFull) return void link.backlog.push(frame.save());
  if (link.flying.push(carrier) === 1 && !busy.includes(link)) busy.push(link);
  wire.draft = spares.pop() ?? new Carrier();
}

/** Takes back the carriers that have arrived, sends what waited for them, and says whether any had. */
function sweep(link: Link): boolean {
  const { flying, backlog } = link;
  let moved = false;
  while (flying.length > 0 && flying[0]!.hasEnded()) {
    const carrier = flying.shift()!;
    moved = true;
    if (isOwed(carrier.frame.ints)) pay(carrier.frame.ints[At.Lane]!);
    if (link.next === backlog.length) {
      spares.push(carrier);
      continue;
    }
    carrier.frame.ints.set(new Int32Array(backlog[link.next]!));
    backlog[link.next++] = undefined;
    if (link.next === backlog.length) backlog.length = link.next = 0;
    carrier.send(link.rank);
    flying.push(carrier);
  }
  return moved;
}

/** The next frame that libmpi has, if any. It is valid until the next call. */
export function nextFrame(): Frame | undefined {
  if (POSTS_RECEIVE) {
    if (!wire.isListening) {
      const { pointer, request } = inbox;
      check(
        mpi.irecvToPointer(pointer, FRAME_BYTES, BYTE, ANY_SOURCE, TAG, FRAMES, request.pointer),
        "recv",
      );
    }
    wire.isListening = !inbox.hasEnded();
    return wire.isListening ? undefined : inbox.frame;
  }
  check(
    mpi.MPI_Improbe(ANY_SOURCE, TAG, FRAMES, answer.pointer, message.pointer, status.pointer),
    "recv",
  );
  if (answer.ints[0] === 0) return undefined;
  check(
    mpi.mrecvToPointer(inbox.pointer, FRAME_BYTES, BYTE, message.pointer, status.pointer),
    "recv",
  );
  return inbox.frame;
}

function takeIn(frame: Frame): boolean {
  const link = linkTo(frame.ints[At.From]!), order = frame.ints[At.Order]!;
  if (order !== link.received) {
    (link.early ??= new Map()).set(order, frame.save());
    return false;
  }
  link.received = order + 1 | 0;
  const ended = wire.deliver(frame), next = link.early?.get(link.received);
  if (next === undefined) return ended;
  link.early!.delete(link.received);
  return takeIn(new Frame(next)) || ended;
}

const FRAMES_PER_POLL = 64;

/**
 * Says whether anything moved. It stops at a frame that ends a wait: the next may be for a call that
 * is about to begin, and is then not copied aside.
 */
export function pollWire(): boolean {
  let moved = false;
  for (let i = busy.length - 1; i >= 0; i--) {
    if (sweep(busy[i]!)) moved = true;
    if (busy[i]!.flying.length > 0) continue;
    busy[i] = busy.at(-1)!;
    busy.pop();
  }
  if (due.length > 0) {
    for (const listener of due.splice(0)) listener();
    return true;
  }
  for (let frames = 0, frame; frames < FRAMES_PER_POLL && (frame = nextFrame()); frames++) {
    moved = true;
    if (takeIn(frame)) break;
  }
  return moved;
}

/** How many frames this rank has sent to others and taken from them. Each count wraps at 32 bits. */
export function framesPassed(): number {
  return links.reduce(
    (sum, link) => link ? sum + (link.sent >>> 0) + (link.received >>> 0) : sum,
    0,
  );
}

export const isSending = (): boolean => busy.length > 0;

/** Stops listening. Frames that are still in flight are left to libmpi, with their memory. */
export function closeWire(): void {
  if (wire.isListening) {
    mpi.MPI_Cancel(inbox.request.pointer);
    mpi.MPI_Wait(inbox.request.pointer, status.pointer);
  }
  for (const { request } of busy.flatMap((link) => link.flying)) {
    mpi.MPI_Request_free(request.pointer);
  }
  for (const { pointer } of [inbox, wire.draft, ...spares]) native.free(pointer);
}
