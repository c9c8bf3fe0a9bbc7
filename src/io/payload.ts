import type { MemoryPolicy } from "../cuda/policy.ts";
import { download, type Span, upload } from "../cuda/staging.ts";
import { type DeviceBuffer, onHost } from "../core/buffers.ts";
import { bytesOf, type ElementType } from "../core/element_types.ts";
import { type Data, retain } from "../memory/memory.ts";
import { runBlocking } from "../runtime/steps.ts";
import type { Handle } from "./handle.ts";
import type { Access } from "../core/layout.ts";

/** A caller's buffer as bytes, wherever it lives. Device memory passes through pinned pieces. */
export class Payload {
  /** The bytes themselves, if the host may touch them. */
  readonly host: Uint8Array | undefined;
  readonly #device: DeviceBuffer | undefined;
  readonly #data: Data;
  readonly #policy: MemoryPolicy;

  /** Makes the call's one pointer check, or refuses the buffer, as the policy decides. */
  constructor(action: string, policy: MemoryPolicy, data: Data, type: ElementType) {
    const located = policy.locate(action, data, type);
    if (onHost(located)) this.host = bytesOf(located);
    else this.#device = located;
    this.#data = data;
    this.#policy = policy;
  }

  /** Keeps a Memory's block from reuse until the returned function is called. */
  retain(): () => void {
    return retain(this.#data);
  }

  /** Fills `target` from the buffer's byte `at` on. */
  copyOut(at: number, target: Uint8Array): void {
    if (this.host) target.set(this.host.subarray(at, at + target.length));
    else {this.#stage(
        at,
        target.length,
        true,
        (piece, from) => (target.set(piece, from), piece.length),
      );}
  }

  /** Puts `source` in the buffer from its byte `at` on. */
  copyIn(at: number, source: Uint8Array): void {
    if (this.host) return this.host.set(source, at);
    this.#stage(at, source.length, false, (piece, from) => {
      piece.set(source.subarray(from, from + piece.length));
      return piece.length;
    });
  }

  /** Moves the buffer to or from an access of its length, and returns the bytes moved. */
  transfer(handle: Handle, access: Access, writing: boolean): number {
    if (this.host) return handle.transfer(access, this.host, writing);
    return this.#stage(0, access.end - access.begin, writing, (piece, from) => {
      const begin = access.begin + from;
      return handle.transfer({ ...access, begin, end: begin + piece.length }, piece, writing);
    });
  }

  /** Has `move` empty or fill each piece, and say how far it got, while the next is copied. */
  #stage(
    at: number,
    byteLength: number,
    outward: boolean,
    move: (piece: Uint8Array, from: number) => number,
  ): number {
    if (byteLength === 0) return 0;
    this.#device!.settle();
    const span: Span = { address: this.#device!.address + at, byteLength };
    const { stats } = this.#policy;
    if (!outward) return runBlocking(upload(span, stats, ({ bytes }, from) => move(bytes, from)));
    runBlocking(download(span, stats, ({ bytes }, from) => void move(bytes, from)));
    return byteLength;
  }
}
