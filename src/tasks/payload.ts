// The arguments or results of a batch, as bytes and what travels beside them. Each value is copied
// as it is added, and shares nothing with the others, so it does not matter how items are batched.

import { type MessagePort, receiveMessageOnPort } from "node:worker_threads";
import { findNodeBuffers, ownCopy, Packer, restoreNodeBuffers } from "../comm/parcel.ts";
import { ByteReader } from "../core/byte_reader.ts";
import { ByteWriter } from "../core/byte_writer.ts";
import { readValue } from "../core/deserialize.ts";
import { describe } from "../core/errors.ts";
import { hasIdentity, writeValue } from "../core/serialize.ts";
import { viewLike } from "../core/stand_ins.ts";
import { INLINE_BYTES } from "./shared.ts";

/** A buffer that has grown past this is not kept for the next payload. */
const LARGEST_KEPT_BYTES = 1 << 20;

export interface Payload {
  /** Undefined if they go with the cargo. */
  readonly bytes: Uint8Array | undefined;
  readonly cargo: Cargo | undefined;
}

export interface Cargo {
  readonly bytes: Uint8Array | undefined;
  readonly attachments: object[];
  /** What the cargo owns, and may hand over. */
  readonly transfer: object[];
}

let idleWriter: ByteWriter | undefined;

export class PayloadWriter {
  count = 0;
  // A getter or an iterator may itself submit a task, and must then find the writer taken.
  readonly #out = idleWriter ?? new ByteWriter();
  readonly #attachments: object[] = [];
  readonly #transfer: object[] = [];

  constructor() {
    idleWriter = undefined;
    this.#out.length = 0;
  }

  /** Whether more values would only make it slower to pass. */
  get isFull(): boolean {
    return this.#out.length > INLINE_BYTES / 2 || this.#transfer.length > 0;
  }

  /** If it throws, nothing has been added. `name` starts the path of what cannot be carried. */
  add(value: unknown, action: string, name: string, handedOver?: readonly object[]): void {
    const out = this.#out, attachments = this.#attachments;
    const { length } = out, attached = attachments.length;
    try {
      if (!hasIdentity(value)) writeValue(out, value);
      else writeValue(out, value, new Packer(value, action, name, attachments, handedOver));
      if (handedOver) this.#takeOver(handedOver);
      else {
        for (let i = attached; i < attachments.length; i++) {
          attachments[i] = ownCopy(attachments[i]!, this.#transfer as ArrayBuffer[]);
        }
      }
    } catch (error) {
      out.length = length;
      attachments.length = attached;
      throw error;
    }
    this.count++;
  }

  /** Detaches what is listed. A view of part of a buffer still carries only its own elements. */
  #takeOver(listed: readonly object[]): void {
    const attachments = this.#attachments, transfer = this.#transfer;
    const moving = attachments.map((attachment, i) => {
      const isView = ArrayBuffer.isView(attachment),
        owner = isView ? attachment.buffer : attachment;
      const isWhole = !isView || attachment.byteLength === attachment.buffer.byteLength;
      if (isWhole && listed.includes(owner) && !(owner as ArrayBuffer).resizable) return owner;
      attachments[i] = ownCopy(attachment, transfer as ArrayBuffer[]);
    });
    for (const old of new Set(listed)) {
      const taken = old instanceof ArrayBuffer
        ? old.transfer()
        : structuredClone(old, { transfer: [old as Transferable] });
      if (moving.includes(old)) transfer.push(taken);
      moving.forEach((owner, i) => {
        if (owner !== old) return;
        const view = attachments[i];
        const isView = ArrayBuffer.isView(view);
        attachments[i] = isView ? viewLike(view, new Uint8Array(taken as ArrayBuffer)) : taken;
      });
    }
  }

  /** Ends the writing. */
  finish(): Payload {
    const out = this.#out, attachments = this.#attachments, transfer = this.#transfer;
    const bytes = out.bytes.slice(0, out.length), isInline = out.length <= INLINE_BYTES;
    if (out.bytes.length <= LARGEST_KEPT_BYTES) idleWriter = out;
    if (isInline && attachments.length === 0) return { bytes, cargo: undefined };
    if (isInline) return { bytes, cargo: { bytes: undefined, attachments, transfer } };
    transfer.push(bytes.buffer);
    return { bytes: undefined, cargo: { bytes, attachments, transfer } };
  }
}

/** Throws unless everything in a transfer list can be handed over, and `retries` times again. */
export function checkTransfer(list: unknown, retries: number): readonly object[] | undefined {
  if (list === undefined) return undefined;
  const refuse = (name: string, value: unknown, fault: string) =>
    new TypeError(`Cannot submit: ${name} is ${describe(value)}${fault}`);
  if (!Array.isArray(list)) throw refuse("transfer", list, "; pass an array of ArrayBuffers");
  list.forEach((entry: unknown, i) => {
    const name = `transfer[${i}]`;
    if (entry instanceof ArrayBuffer) {
      if (entry.detached) throw refuse(name, entry, " that is detached; transfer it only once");
    } else if (ArrayBuffer.isView(entry)) throw refuse(name, entry, "; pass its buffer");
    else if (!isPortOrStream(entry)) {
      throw refuse(name, entry, "; pass an ArrayBuffer, a MessagePort or a stream");
    } else if (retries > 0) {
      throw refuse(name, entry, ", which a second try could not have; leave out retries");
    }
  });
  return list;
}

function isPortOrStream(value: unknown): boolean {
  return [globalThis.MessagePort, ReadableStream, WritableStream, TransformStream]
    .some((type) => value instanceof type);
}

interface Posted {
  bytes: Uint8Array | undefined;
  attachments: object[];
  nodeBuffers: number[];
}

/** With `keep` the cargo is copied, so that it can be posted again. */
export function postCargo(port: MessagePort, cargo: Cargo, keep: boolean): void {
  const { bytes, attachments, transfer } = cargo;
  const posted: Posted = { bytes, attachments, nodeBuffers: findNodeBuffers(attachments) };
  // Deno searches each message for ports, but not inside a Set.
  port.postMessage(new Set([posted]), keep ? undefined : transfer as ArrayBuffer[]);
}

export class PayloadReader {
  readonly #input: ByteReader;
  readonly #attachments: object[] | undefined;

  /** `port` is where its cargo is waiting, if it has any. */
  constructor(bytes: Uint8Array, port: MessagePort | undefined) {
    if (port) {
      const [posted] = receiveMessageOnPort(port)!.message as Set<Posted>;
      this.#attachments = restoreNodeBuffers(posted!.attachments, posted!.nodeBuffers);
      bytes = posted!.bytes ?? bytes;
    }
    this.#input = new ByteReader(bytes);
  }

  next(): unknown {
    return readValue(this.#input, this.#attachments);
  }
}
