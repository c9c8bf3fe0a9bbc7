import { CUDA, type Cudart } from "../../ffi/cudart.ts";
import { Patience } from "../runtime/patience.ts";
import { setup } from "../runtime/rank_state.ts";
import { check } from "./errors.ts";

/** What a stream needs of the device that it belongs to. */
interface Owner {
  readonly api: Cudart;
  readonly index: number;
  activate(): void;
}

/** A point in a stream's work. It may be dropped without being waited for. */
export interface Marker {
  /** Whether the stream has passed this point. Never waits. */
  reached(): boolean;
  /** Returns once the stream has passed this point. */
  wait(): void;
}

const WAIT = "wait for the device";
const created = new BigUint64Array(1);

let nap: Int32Array | undefined;

/** How timeouts and deadlock reports name a wait for a stream. */
export const DEVICE_WAIT = "a wait for the CUDA device";

/**
 * CUDA's own waits cannot time out, so under a timeout `query` is polled first. Nothing else
 * advances meanwhile, since the caller may be halfway through a message.
 */
function pollUnderTimeout(call: string, query: () => number): void {
  if (setup.timeout === Infinity) return;
  const started = performance.now(), patience = new Patience().start(started);
  const subject = { describe: () => DEVICE_WAIT, missingRanks: () => [] };
  for (let code; (code = query()) !== 0;) {
    if (code !== CUDA.cudaErrorNotReady) check(WAIT, call, code);
    const now = performance.now();
    patience.check(subject, now);
    // A nap adds at most a tenth to the wait.
    if (now - started > 1) {
      Atomics.wait(
        nap ??= new Int32Array(new SharedArrayBuffer(4)),
        0,
        0,
        Math.min(1, (now - started) / 10),
      );
    }
  }
}

/** A queue of work on one device. It is not ordered against CUDA's default stream. */
export class Stream {
  readonly handle: bigint;
  readonly #device: Owner;
  readonly #api: Cudart;
  /** The events of the markers not known to have been passed, oldest first. */
  readonly #ahead: bigint[] = [];
  #markersPassed = 0;
  readonly #spareEvents: bigint[] = [];

  constructor(device: Owner) {
    device.activate();
    const code = device.api.cudaStreamCreateWithFlags(created, CUDA.cudaStreamNonBlocking);
    check(`create a stream on device ${device.index}`, "cudaStreamCreateWithFlags", code);
    this.handle = created[0]!;
    this.#device = device;
    this.#api = device.api;
  }

  /** Queues a copy between any two kinds of memory. The ranges must not overlap. */
  copy(to: number, from: number, bytes: number): void {
    if (bytes === 0) return;
    const code = this.#api.cudaMemcpyAsync(
      BigInt(to),
      BigInt(from),
      BigInt(bytes),
      CUDA.cudaMemcpyDefault,
      this.handle,
    );
    if (code !== 0) check(`copy ${bytes} bytes`, "cudaMemcpyAsync", code);
  }

  /** Queues `count` copies, whose addresses are a pitch apart. No pitch is less than `bytes`. */
  copyRows(
    to: number,
    toPitch: number,
    from: number,
    fromPitch: number,
    bytes: number,
    count: number,
  ): void {
    const code = this.#api.cudaMemcpy2DAsync(
      BigInt(to),
      BigInt(toPitch),
      BigInt(from),
      BigInt(fromPitch),
      BigInt(bytes),
      BigInt(count),
      CUDA.cudaMemcpyDefault,
      this.handle,
    );
    if (code !== 0) check(`copy ${count} runs of ${bytes} bytes`, "cudaMemcpy2DAsync", code);
  }

  /** Queues a copy from one device's memory to another's, which needs no peer access. */
  copyBetween(to: number, toDevice: number, from: number, fromDevice: number, bytes: number): void {
    const code = this.#api.cudaMemcpyPeerAsync(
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
    if (this.#spareEvents.length === 0) this.#createEvent();
    const event = this.#spareEvents.at(-1)!;
    check(WAIT, "cudaEventRecord", this.#api.cudaEventRecord(event, this.handle));
    const number = this.#markersPassed + this.#ahead.push(this.#spareEvents.pop()!);
    return {
      reached: () =>
        number <= this.#markersPassed ||
        this.#passIfDone(number, "cudaEventQuery", this.#api.cudaEventQuery(event)),
      wait: () => {
        if (number <= this.#markersPassed) return;
        pollUnderTimeout("cudaEventQuery", () => this.#api.cudaEventQuery(event));
        this.#passIfDone(number, "cudaEventSynchronize", this.#api.cudaEventSynchronize(event));
      },
    };
  }

  /** As `mark`, but undefined if that work is complete, which is quicker to learn. */
  markIfBusy(): Marker | undefined {
    const code = this.#api.cudaStreamQuery(this.handle);
    return this.#passIfDone(Infinity, "cudaStreamQuery", code) ? undefined : this.mark();
  }

  /** Returns once the work queued so far is complete. */
  synchronize(): void {
    pollUnderTimeout("cudaStreamQuery", () => this.#api.cudaStreamQuery(this.handle));
    const code = this.#api.cudaStreamSynchronize(this.handle);
    this.#passIfDone(Infinity, "cudaStreamSynchronize", code);
  }

  /** Waits as well as it can, for when an error is already on its way to the caller. */
  drain(): void {
    if (this.#api.cudaStreamSynchronize(this.handle) !== 0) this.#api.cudaGetLastError();
  }

  /** Never throws: after a sticky error every call fails, and nothing more can be done. */
  destroy(): void {
    this.#passIfDone(Infinity, "", 0);
    for (const event of this.#spareEvents.splice(0)) this.#api.cudaEventDestroy(event);
    this.#api.cudaStreamDestroy(this.handle);
  }

  /** If `code` says that the work is done, frees the events of the markers up to `number`. */
  #passIfDone(number: number, call: string, code: number): boolean {
    if (code === CUDA.cudaErrorNotReady) return false;
    check(WAIT, call, code);
    while (this.#markersPassed < number && this.#ahead.length > 0) {
      this.#spareEvents.push(this.#ahead.shift()!);
      this.#markersPassed++;
    }
    return true;
  }

  #createEvent(): void {
    this.#device.activate();
    const code = this.#api.cudaEventCreateWithFlags(created, CUDA.cudaEventDisableTiming);
    check(WAIT, "cudaEventCreateWithFlags", code);
    this.#spareEvents.push(created[0]!);
  }
}
