import { copyBytes } from "../../ffi/libc.ts";
import { DeviceBuffer } from "../core/buffers.ts";
import type { ElementType } from "../core/element_types.ts";
import { currentDevice } from "../device/device.ts";
import { DeviceTask } from "../device/device_task.ts";
import type { Marker } from "../device/stream.ts";
import { failJob } from "../runtime/job.ts";
import { onReset } from "../runtime/rank_state.ts";
import type { Task } from "../runtime/task.ts";
import { PIECE_BYTES, Stager, type StagingCounter } from "./staging.ts";

/** The device of managed memory, which every device can use. */
export const EVERY_DEVICE = -1;

/** Those in the middle of a transfer, which a failed job never finishes. */
const unfinished = new Set<CudaBuffer>();
onReset(() => unfinished.forEach((buffer) => buffer.abandon()));

/** Device or managed memory, for the length of one call. */
export class CudaBuffer extends DeviceBuffer {
  readonly byteLength: number;
  /** Set for a new result, which nobody else can free if its call fails. */
  allocation: Disposable | undefined;
  readonly #counter: StagingCounter;
  /** The end of the work that was on `cuda.stream` when the call was made. */
  readonly #earlier: Marker | undefined;
  #stager: Stager | undefined;
  /** How far reads have been requested from the device. */
  #fetched = 0;
  /** How far writes have been sent to the device, and how far they have been taken. */
  #stored = 0;
  #written = 0;

  constructor(
    readonly type: ElementType,
    readonly length: number,
    readonly address: number,
    readonly device: number,
    counter: StagingCounter,
    earlier: Marker | undefined,
  ) {
    super();
    this.byteLength = length * type.bytes;
    this.#counter = counter;
    this.#earlier = earlier;
  }

  subarray(_begin: 0, end: number): CudaBuffer {
    return new CudaBuffer(this.type, end, this.address, this.device, this.#counter, this.#earlier);
  }

  /** As `settle`, without blocking. */
  settled(): Task<void> {
    return new DeviceTask(this.#earlier);
  }

  settle(): void {
    this.#orFailJob(() => this.#earlier?.wait());
  }

  read(byteOffset: number, toAddress: number, bytes: number): void {
    this.#inPieces(byteOffset, bytes, (stager, index, done, part, address) => {
      // The piece after this one is on its way while the transport takes this one.
      while (this.#fetched < Math.min(this.byteLength, (index + 2) * PIECE_BYTES)) {
        const length = Math.min(PIECE_BYTES, this.byteLength - this.#fetched);
        stager.fetch(this.#fetched / PIECE_BYTES, this.address + this.#fetched, length);
        this.#fetched += length;
      }
      stager.readyNow(index);
      copyBytes(toAddress + done, address, part);
    });
  }

  write(byteOffset: number, fromAddress: number, bytes: number, onDevice: boolean): void {
    if (onDevice) return this.#copyFromDevice(this.address + byteOffset, fromAddress, bytes);
    this.#inPieces(byteOffset, bytes, (stager, index, done, part, address) => {
      stager.readyNow(index);
      copyBytes(address, fromAddress + done, part);
      this.#written += part;
      if (this.#written % PIECE_BYTES === 0) this.#storeWritten(stager);
    });
  }

  finish(): void {
    const stager = this.#stager;
    if (!stager) return;
    this.#orFailJob(() => {
      this.#storeWritten(stager);
      stager.readyNow(0);
      stager.readyNow(1);
    });
    this.abandon();
  }

  /** Releases the pinned pieces, whatever has become of the transfer. */
  abandon(): void {
    this.#stager?.[Symbol.dispose]();
    this.#stager = undefined;
    this.#fetched = this.#stored = this.#written = 0;
    unfinished.delete(this);
  }

  /** Cuts a range at the pieces' bounds. `address` is where each part lies in its pinned piece. */
  #inPieces(
    byteOffset: number,
    bytes: number,
    visit: (stager: Stager, index: number, done: number, part: number, address: number) => void,
  ): void {
    this.#orFailJob(() => {
      for (let done = 0; done < bytes;) {
        const stager = this.#stager ??= this.#startStaging();
        const index = Math.floor((byteOffset + done) / PIECE_BYTES);
        const within = (byteOffset + done) % PIECE_BYTES;
        const part = Math.min(bytes - done, PIECE_BYTES - within);
        visit(stager, index, done, part, stager.addressOf(index) + within);
        done += part;
      }
    });
  }

  #startStaging(): Stager {
    this.settle();
    unfinished.add(this);
    return new Stager(this.#counter, Math.min(this.byteLength, PIECE_BYTES));
  }

  #storeWritten(stager: Stager): void {
    const [first, end] = [this.#stored, this.#written];
    if (end > first) stager.store(first / PIECE_BYTES, this.address + first, end - first);
    this.#stored = end;
  }

  #copyFromDevice(to: number, from: number, bytes: number): void {
    this.settle();
    this.#orFailJob(() => {
      const stream = currentDevice("receive into device memory").transferStream;
      try {
        if (to !== from) stream.copy(to, from, bytes);
        stream.synchronize();
      } catch (error) {
        stream.drain();
        throw error;
      }
    });
  }

  /** The other rank cannot finish a transfer that this one has dropped halfway. */
  #orFailJob(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.abandon();
      throw failJob(error);
    }
  }
}
