// Arguments and results on their way between threads. They are serialized as a message's objects
// are, since structured cloning changes some values in silence and loses deep ones. Large buffers
// travel beside the bytes, so that each receiver costs one copy.

import { deserialize } from "../core/deserialize.ts";
import { isLibraryBuffer } from "../core/library_buffers.ts";
import { type Adapter, describeInstance, hasIdentity, serialize } from "../core/serialize.ts";
import { builtInCopy, bytesOf, hasKnownClass, isNodeBuffer, viewLike } from "../core/stand_ins.ts";
import { Attachment, nodeBuffer } from "../core/value_format.ts";
import { pathTo } from "../core/value_path.ts";
import { Memory } from "../memory/memory.ts";

/** From this size up, handing over a buffer is quicker than copying it once more. */
const LARGE_BYTES = 16 * 1024;

/** Up to this many primitives are quicker to post as they are. */
const FEW_ARGS = 16;

interface Contents {
  bytes: Uint8Array;
  attachments: object[];
  /** The indices of the attachments that are a Buffer, which cloning makes a Uint8Array. */
  nodeBuffers: number[];
}

type Primitive = string | number | bigint | boolean | null | undefined;

/**
 * A parcel as it is posted. Contents lie alone in a Set: Deno searches each message for ports, at 0.4 µs for
 * every element of every array, but does not look inside a Set.
 */
export type Sealed = Set<Contents> | Primitive | Primitive[];

/** What one receiver gets. */
export interface Delivery {
  readonly sealed: Sealed;
  /** Undefined if there is nothing to hand over, which spares `postMessage` some work. */
  readonly transfer?: ArrayBuffer[];
}

/** A value that has been checked and is ready to post. */
export class Parcel {
  readonly #value: Primitive | Primitive[];
  readonly #bytes: Uint8Array | undefined;
  #attachments: object[] = [];
  /** The buffers that `detach` made. */
  #owned: ArrayBuffer[] | undefined;

  /**
   * `action` completes "Cannot ...", and `name` starts the path of a part that cannot be carried.
   * Large buffers are read only by `detach` or `deliver`.
   */
  constructor(value: unknown, action: string, name: "args" | "result" | "value") {
    if (!hasIdentity(value)) this.#value = value as Primitive;
    else if (name === "args" && Array.isArray(value) && areFewPrimitives(value)) {
      this.#value = [...value];
    } else {
      const packer = new Packer(value, action, name, this.#attachments);
      this.#bytes = serialize(value, packer).slice();
    }
  }

  /** Keeps later changes to the value out of the parcel. The last receiver gets this copy. */
  detach(): this {
    const owned = this.#owned = [];
    this.#attachments = this.#attachments.map((attachment) => ownCopy(attachment, owned));
    return this;
  }

  deliver(isLast = true): Delivery {
    const bytes = this.#bytes, handsOver = isLast && this.#owned !== undefined;
    if (!bytes) return { sealed: this.#value };
    const transfer = handsOver ? this.#owned! : [];
    const attachments = this.#attachments.map((each) => handsOver ? each : ownCopy(each, transfer));
    const nodeBuffers = findNodeBuffers(attachments);
    return { sealed: new Set([{ bytes, attachments, nodeBuffers }]), transfer };
  }
}

export function unseal(sealed: Sealed): unknown {
  if (!(sealed instanceof Set)) return sealed;
  const { bytes, attachments, nodeBuffers } = sealed.values().next().value!;
  return deserialize(bytes, restoreNodeBuffers(attachments, nodeBuffers));
}

export function findNodeBuffers(attachments: readonly object[]): number[] {
  return attachments.flatMap((each, index) => isNodeBuffer(each) ? [index] : []);
}

export function restoreNodeBuffers(attachments: object[], nodeBuffers: number[]): object[] {
  for (const index of nodeBuffers) {
    const { buffer, byteOffset, byteLength } = attachments[index] as Uint8Array;
    attachments[index] = nodeBuffer().from(buffer, byteOffset, byteLength);
  }
  return attachments;
}

/** The parts of a parcel that are the caller's own memory, and no copy. */
export function sharedBuffersIn(sealed: Sealed): ArrayBufferView[] {
  if (!(sealed instanceof Set)) return [];
  return sealed.values().next().value!.attachments
    .map((each) => each instanceof SharedArrayBuffer ? new Uint8Array(each) : each)
    .filter((each) => ArrayBuffer.isView(each)).filter((view) => isSharedByUser(view.buffer));
}

function areFewPrimitives(args: unknown[]): args is Primitive[] {
  return args.length <= FEW_ARGS && !args.some(hasIdentity);
}

function isSharedByUser(buffer: unknown): boolean {
  return buffer instanceof SharedArrayBuffer && !isLibraryBuffer(buffer);
}

/** Copies a buffer or view that is not to be shared, and adds the new buffer to `made`. */
export function ownCopy(attachment: object, made: ArrayBuffer[]): object {
  const isView = ArrayBuffer.isView(attachment);
  if (isView ? isSharedByUser(attachment.buffer) : !(attachment instanceof ArrayBuffer)) {
    return attachment;
  }
  const bytes = (isView ? bytesOf(attachment) : new Uint8Array(attachment as ArrayBuffer)).slice();
  made.push(bytes.buffer);
  return isView ? viewLike(attachment, bytes) : bytes.buffer;
}

/** Whether it is one of the platform's objects that cloning keeps whole, such as a CryptoKey. */
function survivesCloning(object: object): boolean {
  try {
    return Object.getPrototypeOf(structuredClone(object)) === Object.getPrototypeOf(object);
  } catch {
    return false;
  }
}

export class Packer implements Adapter {
  /** So that an object that is mentioned twice arrives as one. */
  #standIns: Map<object, object> | undefined;

  constructor(
    private readonly root: unknown,
    private readonly action: string,
    private readonly name: string,
    private readonly attachments: object[],
    /** Objects other than buffers that are handed over, such as ports. */
    private readonly handedOver?: readonly object[],
  ) {}

  standIn(value: object | symbol): unknown {
    if (typeof value !== "object" || value instanceof Error) return value;
    if (hasKnownClass(value) && !(value instanceof ArrayBuffer)) return value;
    let standIn = (this.#standIns ??= new Map()).get(value);
    if (!standIn) this.#standIns.set(value, standIn = this.#convert(value));
    return standIn;
  }

  refuse(culprit: unknown, fault: string, advice: string): TypeError {
    const path = pathTo(this.root, culprit, this.name);
    return new TypeError(`Cannot ${this.action}: ${path} ${fault}; ${advice}`);
  }

  #attach(object: object): Attachment {
    return new Attachment(this.attachments.push(object) - 1);
  }

  #convert(object: object): object {
    if (ArrayBuffer.isView(object)) {
      if ((object.buffer as ArrayBuffer).detached) return object;
      const travelsBeside = object.byteLength >= LARGE_BYTES || isSharedByUser(object.buffer);
      return travelsBeside ? this.#attach(object) : viewLike(object, bytesOf(object));
    }
    if (object instanceof ArrayBuffer) {
      return object.byteLength >= LARGE_BYTES && !object.resizable ? this.#attach(object) : object;
    }
    if (isSharedByUser(object) || this.handedOver?.includes(object)) return this.#attach(object);
    if (object instanceof Memory || object instanceof SharedArrayBuffer) {
      const what = object instanceof Memory ? "a Memory" : "the buffer behind a Memory";
      throw this.refuse(object, `is ${what}`, "pass the Memory's array, or what toArray returns");
    }
    const copy = builtInCopy(object, Reflect.get);
    if (Object.getPrototypeOf(copy) !== Object.prototype || Object.keys(copy).length > 0) {
      return copy;
    }
    if (survivesCloning(object)) return this.#attach(object);
    throw this.refuse(
      object,
      `is ${describeInstance(object)}, which has no field to copy`,
      object instanceof URL ? "pass its href" : "pass the data that it is made from",
    );
  }
}
