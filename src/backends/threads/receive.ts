// A receive: checking the message that it has matched, and taking a small one out of the heap.

import * as channel from "../../calls/channel.ts";
import type { Envelope, Received } from "../../calls/channel.ts";
import * as buffers from "../../core/buffers.ts";
import type { Located } from "../../core/buffers.ts";
import { deserialize } from "../../core/deserialize.ts";
import * as types from "../../core/element_types.ts";
import type { ElementType, TypedArray } from "../../core/element_types.ts";
import * as blocks from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import * as heapCopy from "../../runtime/heap_copy.ts";
import { Task } from "../../runtime/task.ts";
import * as at from "./cells.ts";
import { reply, unpost } from "./engine.ts";
import type { Group } from "./group.ts";
import { Inflow } from "./inflow.ts";
import { type Mailbox, type Posted, WITHDRAWN } from "./mailbox.ts";

const { words, doubles } = heap;
const { onHost } = buffers;
const { lengthOf, OBJECT } = types;
const { freeBlock } = blocks;
const { copyOut, heapView } = heapCopy;
const { BLOCK, EAGER, FROM, INLINE, INLINE_BYTES, TAG } = at;

export function envelopeOf(cell: number, source: number): Envelope {
  const head = words[cell >> 2]!;
  const byteLength = at.kindOf(head) === EAGER
    ? at.eagerBytesOf(head)
    : doubles[cell + at.BYTE_LENGTH >> 3]!;
  return { source, tag: words[cell + TAG >> 2]!, byteLength };
}

/** Consumes a message without reading it. */
export function discard(cell: number): void {
  const head = words[cell >> 2]!, bytes = at.eagerBytesOf(head);
  const from = words[cell + FROM >> 2]!, block = words[cell + BLOCK >> 2]!;
  if (at.kindOf(head) !== EAGER) reply(from, at.FINISHED, block);
  else if (bytes > INLINE_BYTES) freeBlock(block, bytes, from);
}

export class Receive extends Task<Received> implements Posted {
  declare from: number;
  declare readonly tag: number;
  declare order: number;
  declare nextWithKey: Posted | undefined;
  declare previousWithKey: Posted | undefined;
  declare readonly group: Group;
  declare readonly mailbox: Mailbox;
  declare readonly target: Located | undefined;
  declare readonly type: ElementType;
  declare readonly capacity: number;
  declare readonly verb: string;

  constructor(
    group: Group,
    mailbox: Mailbox,
    target: Located | undefined,
    type: ElementType,
    capacity: number,
    from: number,
    tag: number,
    verb: string,
  ) {
    super();
    this.from = from;
    this.tag = tag;
    this.order = WITHDRAWN;
    this.nextWithKey = undefined;
    this.previousWithKey = undefined;
    this.group = group;
    this.mailbox = mailbox;
    this.target = target;
    this.type = type;
    this.capacity = capacity;
    this.verb = verb;
  }

  accept(cell: number): void {
    const { target, type, capacity } = this, head = words[cell >> 2]!;
    const bytes = head >> 8, count = bytes >> type.shift, from = words[cell + FROM >> 2]!;
    const isArray = target !== undefined && onHost(target);
    if (
      (head & 255) !== (EAGER | type.code << 4) || (target !== undefined && count > capacity) ||
      (isArray && count > lengthOf(target))
    ) return this.acceptLargeOrRefuse(cell);

    const payload = bytes <= INLINE_BYTES ? cell + INLINE : words[cell + BLOCK >> 2]!;
    let data: unknown = target;
    if (isArray) {
      if (count > 0) copyOut(target, type, 0, payload, count);
      if (count < capacity) data = target.subarray(0, count);
    } else if (type === OBJECT) data = deserialize(heapView(type, payload, count) as Uint8Array);
    else if (target === undefined) copyOut(data = new type.array(count), type, 0, payload, count);
    else {
      target.write(0, heap.address + payload, bytes, false);
      target.finish();
    }
    if (bytes > INLINE_BYTES) freeBlock(payload, bytes, from);
    this.resolve({ data, source: this.group.ranks[from]!, tag: words[cell + TAG >> 2]!, count });
  }

  private acceptLargeOrRefuse(cell: number): void {
    const { target, type, capacity } = this, from = this.from = words[cell + FROM >> 2]!;
    const envelope = envelopeOf(cell, this.group.ranks[from]!), { source, tag } = envelope;
    const sent = types.ELEMENT_TYPES[at.typeCodeOf(words[cell >> 2]!)]!;
    const count = envelope.byteLength / type.bytes;
    const refusal = sent !== type
      ? channel.wrongTypeError(envelope, sent, type)
      : target && count > capacity
      ? channel.truncatedError(envelope, type, capacity)
      : target && channel.shrunkError(target, count);
    if (refusal) {
      discard(cell);
      return void this.reject(refusal);
    }
    const landing = target ?? new type.array(count);
    new Inflow(cell, landing, type, this.group.policy, () => {
      const data = target ? channel.filledPart(target, capacity, count) : landing as TypedArray;
      const value = type === OBJECT ? deserialize(data as Uint8Array) : data;
      this.resolve({ data: value, source, tag, count });
    });
  }

  override cancel(): boolean {
    if (this.order === WITHDRAWN) return false;
    unpost(this.mailbox, this);
    return true;
  }

  private get source(): number {
    return this.group.ranks[this.from] ?? channel.ANY;
  }

  describe(): string {
    return `${this.verb}(${channel.describeMatch(this.group.nameRank(this.source), this.tag)})`;
  }

  override missingRanks(): number[] {
    return this.group.candidates(this.source);
  }
}

/** A receive in an exchange, whose message must fill its target. */
export class ExactReceive extends Receive {
  override accept(cell: number): void {
    const { target, type, capacity } = this, head = words[cell >> 2]!;
    const bytes = at.kindOf(head) === EAGER ? head >> 8 : doubles[cell + at.BYTE_LENGTH >> 3]!;
    const sent = types.ELEMENT_TYPES[at.typeCodeOf(head)]!;
    if (sent === type && (target === undefined || bytes === capacity * type.bytes)) {
      return super.accept(cell);
    }
    const { group, from, tag } = this;
    discard(cell);
    // An empty part has no type to agree on.
    if (bytes === 0 && capacity === 0) {
      const data = target ?? new type.array(0);
      return void this.resolve({ data, source: group.ranks[from]!, tag, count: 0 });
    }
    this.reject(channel.wrongPartError(
      this.verb,
      [group.threads[group.rank]!, target ? `${type.name}[${capacity}]` : type.name],
      [from, `${sent.name}[${bytes / sent.bytes}]`],
    ));
  }
}
