// Getting blocks back from objects that the program has dropped. V8 does not know what a small
// object stands for, and reports a death only between turns of the event loop. So this module
// calls for a collection when enough is at stake, and then looks for itself.

import { collectGarbage, loosenWeakRefs, weakRefTo } from "./collector.ts";

/** Below these, and below twice what outlived the last collection, another is not worth its time. */
const MIN_BYTES = 64 * 2 ** 20;
const MIN_CLAIMS = 32768;

/** An object's claim on some bytes, which lapses when the object can no longer be reached. */
export class Claim {
  /** Strong at first: most claims are withdrawn in the turn that made them, and need no WeakRef. */
  #claimant: object | undefined;
  #weakClaimant: WeakRef<object> | undefined;
  readonly #bytes: number;
  readonly #onLapse: () => void;

  /** `onLapse` must not refer to `claimant`. */
  constructor(claimant: object, bytes: number, onLapse: () => void) {
    this.#claimant = claimant;
    this.#bytes = bytes;
    this.#onLapse = onLapse;
    strong.add(this);
    claimedBytes += bytes;
    weakenSoon();
  }

  /** Ends the claim without a call of `onLapse`. False if it had ended. */
  withdraw(): boolean {
    if (weak.size > 0 && weak.delete(this)) registry!.unregister(this);
    else if (!strong.delete(this)) return false;
    this.#claimant = undefined;
    claimedBytes -= this.#bytes;
    survivingBytes = Math.min(survivingBytes, claimedBytes);
    return true;
  }

  weaken(): void {
    registry ??= new FinalizationRegistry((claim) => claim.lapseIfDropped());
    registry.register(this.#claimant!, this, this);
    this.#weakClaimant = weakRefTo(this.#claimant!);
    this.#claimant = undefined;
    strong.delete(this);
    weak.add(this);
  }

  lapseIfDropped(): void {
    if (!this.#weakClaimant!.deref() && this.withdraw()) this.#onLapse();
  }
}

const strong = new Set<Claim>(), weak = new Set<Claim>();
let registry: FinalizationRegistry<Claim> | undefined;
let claimedBytes = 0, survivingBytes = 0, survivingClaims = 0;
let weakeningDue = false;
/** As many as one call has: its input, its target and its result. */
const spared: (object | undefined)[] = [undefined, undefined, undefined];
let nextSpared = 0;

function weakenSoon(): void {
  if (weakeningDue) return;
  weakeningDue = true;
  Promise.resolve().then(() => {
    weakeningDue = false;
    spared.fill(undefined);
    for (const claim of strong) claim.weaken();
  });
}

/** Keeps a claimant through the library's present call, which may know it only by its address. */
export function spare(claimant: object): void {
  spared[nextSpared = (nextSpared + 1) % spared.length] = claimant;
  weakenSoon();
}

/** Lets the claims of all dropped objects lapse now. */
export function reclaimAll(): void {
  if (strong.size + weak.size === 0) return;
  // A claim that lapses may hand its bytes to another, as a Memory does to its views.
  do {
    for (const claim of strong) claim.weaken();
    loosenWeakRefs();
    collectGarbage();
    for (const claim of weak) claim.lapseIfDropped();
  } while (strong.size > 0);
  survivingBytes = claimedBytes;
  survivingClaims = weak.size;
}

/** For an allocator that is about to grow. A collection takes longer the larger the heap is. */
export function reclaimIfLarge(): void {
  if (claimedBytes < Math.max(MIN_BYTES, 2 * survivingBytes)) return;
  if (claimedBytes - survivingBytes >= Deno.memoryUsage().heapUsed) reclaimAll();
}

/** Small blocks can fill the heap with their claims long before they use up a large cache. */
export function reclaimIfMany(): void {
  if (strong.size + weak.size >= Math.max(MIN_CLAIMS, 2 * survivingClaims)) reclaimAll();
}
