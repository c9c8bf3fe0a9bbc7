import { CUDA, type Cudart } from "../../ffi/cudart.ts";
import { check } from "./errors.ts";

/** What a stream needs of the device that it belongs to. */
interface Owner {
  readonly api: Cudart;
  readonly index: number;
  activate(): void;
}

/** A point in a stream's work. */
export class Marker {
  readonly #api: Cudart;
  readonly #spare: bigint[];
  /** Zero once the point has been passed. */
  #event: bigint;

  constructor(api: Cudart, event: bigint, spare: bigint[]) {
    this.#api = api;
    this.#event = event;
    this.#spare = spare;
  }

  /** Whether the stream has passed this point. Never waits. */
  reached(): boolean {
    if (this.#event === 0n) return true;
    const code = this.#api.cudaEventQuery(this.#event);
    if (code === CUDA.cudaErrorNotReady) return false;
    check("wait for the device", "cudaEventQuery", code);
    this.#recycle();
    return true;
  }

  /** Returns once the stream has passed this point. */
  wait(): void {
    if (this.#event === 0n) return;
    const code = this.#api.cudaEventSynchronize(this.#event);
    check("wait for the device", "cudaEventSynchronize", code);
    this.#recycle();
  }

  #recycle(): void {
    this.#spare.push(this.#event);
    this.#event = 0n;
  }
}

const created = new BigUint64Array(1);

/** A queue of work on one device. It is not ordered against CUDA's default stream. */
export class Stream {
  readonly device: Owner;
  readonly handle: bigint;
  readonly #events: bigint[] = [];
  readonly #spareEvents: bigint[] = [];

  constructor(device: Owner) {
    device.activate();
    const code = device.api.cudaStreamCreateWithFlags(created, CUDA.cudaStreamNonBlocking);
    check(`create a stream on device ${device.index}`, "cudaStreamCreateWithFlags", code);
    this.device = device;
    this.handle = created[0]!;
  }

  /** Queues a copy between any two kinds of memory. The ranges must not overlap. */
  copy(to: number, from: number, bytes: number): void {
    if (bytes === 0) return;
    const code = this.device.api.cudaMemcpyAsync(
      BigInt(to),
      BigInt(from),
      BigInt(bytes),
      CUDA.cudaMemcpyDefault,
      this.handle,
    );
    if (code !== 0) check(`copy ${bytes} bytes`, "cudaMemcpyAsync", code);
  }

  /** Queues a copy from one device's memory to another's, which needs no peer access. */
  copyBetween(to: number, toDevice: number, from: number, fromDevice: number, bytes: number): void {
    if (toDevice === fromDevice || bytes === 0) return this.copy(to, from, bytes);
    const code = this.device.api.cudaMemcpyPeerAsync(
      BigInt(to),
      toDevice,
      BigInt(from),
      fromDevice,
      BigInt(bytes),
      this.handle,
    );
    const action = `copy ${bytes} bytes from device ${fromDevice} to device ${toDevice}`;
    check(action, "cudaMemcpyPeerAsync", code);
  }

  /** Marks the end of the work queued so far. */
  mark(): Marker {
    const { api } = this.device;
    const event = this.#spareEvents.pop() ?? this.#createEvent();
    check("order work on the device", "cudaEventRecord", api.cudaEventRecord(event, this.handle));
    return new Marker(api, event, this.#spareEvents);
  }

  /** As `mark`, but undefined if that work is complete, which is quicker to learn. */
  markIfBusy(): Marker | undefined {
    const code = this.device.api.cudaStreamQuery(this.handle);
    if (code === CUDA.cudaErrorNotReady) return this.mark();
    check("wait for the device", "cudaStreamQuery", code);
  }

  /** Returns once the work queued so far is complete. */
  synchronize(): void {
    const code = this.device.api.cudaStreamSynchronize(this.handle);
    check("wait for the device", "cudaStreamSynchronize", code);
  }

  /** Waits as well as it can, for when an error is already on its way to the caller. */
  drain(): void {
    const { api } = this.device;
    if (api.cudaStreamSynchronize(this.handle) !== 0) api.cudaGetLastError();
  }

  /** Never throws: after a sticky error every call fails, and nothing more can be done. */
  destroy(): void {
    const { api } = this.device;
    for (const event of this.#events.splice(0)) api.cudaEventDestroy(event);
    api.cudaStreamDestroy(this.handle);
  }

  #createEvent(): bigint {
    this.device.activate();
    const code = this.device.api.cudaEventCreateWithFlags(created, CUDA.cudaEventDisableTiming);
    check("order work on the device", "cudaEventCreateWithFlags", code);
    this.#events.push(created[0]!);
    return created[0]!;
  }
}
