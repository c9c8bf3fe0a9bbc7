// The pointer checks that a memory-kind assertion saves, made after all.

import { hasLibc } from "../../ffi/libc.ts";
import { Context } from "../comm/context.ts";
import { MpiError } from "../core/errors.ts";
import { ASSERTED_KEY, type MemoryKind } from "../core/memory_kinds.ts";
import { MemoryPolicy } from "../cuda/policy.ts";
import { backingOf } from "../memory/backing.ts";
import { lookUpKind } from "../memory/cuda_kinds.ts";
import { checkLive, type Data, Memory } from "../memory/memory.ts";
import { addressOfData } from "../memory/selection.ts";
import { callSite } from "../runtime/call_site.ts";
import { rankState } from "../runtime/rank_state.ts";

/** Buffers that were laid over a pointer. No other typed array can be in CUDA's memory. */
const overPointers = new WeakSet<ArrayBufferLike>();
export const arrays = { mayBeForeign: false };

const foundKinds = new WeakMap<object, MemoryKind>();

function kindAt(owner: object, data: Data): MemoryKind {
  if (!foundKinds.has(owner)) foundKinds.set(owner, lookUpKind(addressOfData(data)));
  return foundKinds.get(owner)!;
}

/** Where a buffer really is, whatever was declared or asserted. */
export function actualKindOf(data: Data): MemoryKind {
  if (data instanceof Memory) {
    const isPlain = data.kind === "mpi:alloc_mem" || data.length === 0 || !hasLibc();
    return isPlain ? data.kind ?? "system" : kindAt(data, data);
  }
  if (!arrays.mayBeForeign || data.length === 0) return "system";
  const known = backingOf(data)?.actualKind;
  return known ?? (overPointers.has(data.buffer) ? kindAt(data.buffer, data) : "system");
}

export const isCuda = (kind: MemoryKind): boolean => kind.startsWith("cuda:");

/** Throws MEMORY_KIND if a buffer is not where the policy, or its own kind, takes it to be. */
export function verifyKind(action: string, policy: MemoryPolicy, data: Data): void {
  if (data.length === 0) return;
  const isMemory = data instanceof Memory, declared = isMemory ? data.kind : undefined;
  if (isMemory) checkLive(data, action);
  const found = actualKindOf(data),
    refuse = (belief: string, advice: string) => {
      const { rank } = rankState;
      const message =
        `Cannot ${action}${callSite()}: the buffer of rank ${rank} is ${found} memory`;
      return new MpiError("MEMORY_KIND", `${message}, but ${belief}; ${advice}`, { rank });
    };
  if (declared !== undefined) {
    // Pinned memory may stand in for managed memory.
    const isOnDevice = found === "cuda:device";
    if (isCuda(declared) === isCuda(found) && (declared === "cuda:device") === isOnDevice) return;
    throw refuse(`it was wrapped as ${declared}`, "wrap it as what it is");
  }
  // Without an assertion, memory that the host can read does no harm.
  const isForbidden = policy.buffers === "host"
    ? found === "cuda:device" || (isCuda(found) && policy.info.has(ASSERTED_KEY))
    : policy.buffers === "device" && found !== "cuda:device";
  if (isForbidden) throw refuse(policy.reason, "pass a buffer of those kinds, or add its kind");
}

export function watchKinds(): void {
  for (const owner of [Deno.UnsafePointerView, Deno.UnsafePointerView.prototype]) {
    const lay = owner.getArrayBuffer as (...args: unknown[]) => ArrayBuffer;
    Reflect.set(owner, "getArrayBuffer", function (this: unknown, ...args: unknown[]) {
      const buffer = lay.apply(this, args);
      overPointers.add(buffer);
      arrays.mayBeForeign = true;
      return buffer;
    });
  }
  const { locate } = MemoryPolicy.prototype;
  MemoryPolicy.prototype.locate = function (action, data, type) {
    verifyKind(action, this, data);
    return locate.call(this, action, data, type);
  };
  const locateIn = Context.prototype.locate;
  Context.prototype.locate = function (action, data, type) {
    if (this.hostOnly && ArrayBuffer.isView(data)) verifyKind(action, this.policy, data);
    return locateIn.call(this, action, data, type);
  };
}
