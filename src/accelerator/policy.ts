import type { Located } from "../core/buffers.ts";
import type { ElementType } from "../core/element_types.ts";
import { MpiError } from "../core/errors.ts";
import type { Info, InfoInit } from "../core/info.ts";
import { type BufferClass, decideKinds } from "../core/memory_kinds.ts";
import type { Stats } from "../core/reports.ts";
import { checkLive, type Data, hostViewOf, Memory } from "../memory/memory.ts";
import { rankState } from "../runtime/rank_state.ts";

/** What one communicator or file does about the kinds of its buffers, decided once at creation. */
export class MemoryPolicy {
  /** The object's hints. Hand out copies only. */
  readonly info: Info;
  readonly buffers: BufferClass;
  /** Where the kinds in force came from, for `explain()`. */
  readonly reason: string;
  readonly stats: Stats = { pointerChecks: 0, stagedBytes: 0 };
  readonly #provided: string;

  /** `provided` is the world's `mpi_memory_alloc_kinds`. */
  constructor(provided: string, hints?: InfoInit) {
    const { info, buffers, reason } = decideKinds(provided, hints);
    this.info = info;
    this.buffers = buffers;
    this.reason = reason;
    this.#provided = provided;
  }

  /** The policy of an object made from this one, which starts again from the world's kinds. */
  derive(hints?: InfoInit): MemoryPolicy {
    return new MemoryPolicy(this.#provided, hints);
  }

  /** Finds out where a buffer is, or refuses it. Call it once per call for each buffer. */
  locate(action: string, data: Data, _type: ElementType): Located {
    if (ArrayBuffer.isView(data)) return data;
    checkLive(data, action);
    if (!data.kind?.startsWith("cuda:")) return hostViewOf(data);
    throw new MpiError(
      "MEMORY_KIND",
      `Cannot ${action}: the buffer is ${data.kind} memory, but ${this.reason}; request and assert kinds that include it`,
      { rank: rankState.rank },
    );
  }

  /** A new result of the same kind as `model`, which was found at `_where`. It needs no check. */
  allocateLike(model: Data, _where: Located, type: ElementType, length: number): [Data, Located] {
    if (ArrayBuffer.isView(model)) {
      const array = new type.array(length);
      return [array, array];
    }
    const memory = Memory.alloc(type.array, length);
    return [memory, hostViewOf(memory)];
  }

  /** Copies from another rank's device address to host memory, and returns when it is there. */
  copyFromDevice(_toAddress: number, _fromAddress: number, _bytes: number): void {
    throw new MpiError("UNSUPPORTED", "Cannot copy from a device: CUDA is not loaded");
  }
}
