import { EVERY_DEVICE } from "../../cuda/cuda_buffer.ts";
import { currentDevice, type Device } from "../../device/device.ts";
import { DeviceTask } from "../../device/device_task.ts";
import type { Stream } from "../../device/stream.ts";
import type { Block } from "../../memory/allocator.ts";
import { scratchAllocator } from "../../memory/cuda_kinds.ts";
import { beginCopy, endCopy } from "../../runtime/job.ts";
import type { Steps } from "../../runtime/steps.ts";
import type { Place } from "./plan.ts";

/** The place `bytes` further on. */
export function shifted({ address, device }: Place, bytes: number): Place {
  return { address: address + bytes, device };
}

/** One rank's copies, kernels and scratch memory in one call. */
export class DeviceWork implements Disposable {
  readonly device: Device = currentDevice("communicate");
  readonly stream: Stream = this.device.transferStream;
  readonly #blocks: Block[] = [];
  readonly #blocking: boolean;

  constructor(blocking: boolean) {
    this.#blocking = blocking;
  }

  /** Device memory that lasts until the end of the call. */
  scratch(bytes: number): Place {
    const block = scratchAllocator("cuda:device", this.device).allocate(bytes);
    this.#blocks.push(block);
    return { address: block.chunk.address + block.offset, device: this.device.index };
  }

  /** Whether this rank's kernels can use a place. */
  isLocal({ device }: Place): boolean {
    return device === this.device.index || device === EVERY_DEVICE;
  }

  copy(to: Place, from: Place, bytes: number): void {
    if (bytes === 0 || to.address === from.address) return;
    if (to.device === from.device || to.device === EVERY_DEVICE || from.device === EVERY_DEVICE) {
      return this.stream.copy(to.address, from.address, bytes);
    }
    this.device.connect(to.device);
    this.device.connect(from.device);
    this.stream.copyBetween(to.address, to.device, from.address, from.device, bytes);
  }

  /** Lets `queue` put work on the stream, which may use other ranks' memory, and waits for it. */
  *perform(queue: () => void): Steps {
    beginCopy();
    try {
      queue();
      if (this.#blocking) this.stream.synchronize();
    } catch (error) {
      this.stream.drain();
      throw error;
    } finally {
      endCopy();
    }
    if (!this.#blocking) yield new DeviceTask(this.stream.markIfBusy());
  }

  [Symbol.dispose](): void {
    const allocator = scratchAllocator("cuda:device", this.device);
    for (const block of this.#blocks.splice(0)) allocator.free(block);
  }
}
