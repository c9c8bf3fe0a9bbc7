// The memory that this rank's requests hold, by where it lies.

import { hasLibc } from "../../ffi/libc.ts";
import { addressOfData, hostArrayOf, type Selection } from "../memory/selection.ts";
import { onReset } from "../runtime/rank_state.ts";
import { type Interval, Intervals } from "./intervals.ts";
import type { Operand } from "./operands.ts";
import type { Stack } from "./sites.ts";
import type { UserCall } from "./user_call.ts";

/** Some elements that a call reads or fills. */
export interface Claim extends Interval {
  readonly call: UserCall;
  readonly operand: Operand;
  readonly selection: Selection;
  readonly isWritten: boolean;
  /** Of the elements as the library left them. */
  fingerprint: number;
  freedAt: Stack | undefined;
}

/** Without FFI there are no addresses, so each buffer is given a range of its own. */
const origins = new WeakMap<ArrayBufferLike, number>();
let nextOrigin = 0;

function originOf({ base }: Selection): number {
  if (hasLibc()) return addressOfData(base);
  const { buffer, byteOffset } = hostArrayOf(base);
  if (!origins.has(buffer)) {
    origins.set(buffer, nextOrigin);
    nextOrigin += buffer.maxByteLength;
  }
  return origins.get(buffer)! + byteOffset;
}

export function intervalOf(selection: Selection): Interval {
  const origin = originOf(selection), { low, high } = selection.footprint;
  return { low: origin + low, high: origin + high };
}

export function claimsOf(call: UserCall, operands: readonly Operand[]): Claim[] {
  const claims: Claim[] = [];
  for (let i = 0; i < operands.length; i++) {
    const operand = operands[i]!, { reads, writes } = operand;
    for (let j = 0; j < reads.length + writes.length; j++) {
      const isWritten = j >= reads.length,
        selection = isWritten ? writes[j - reads.length]! : reads[j]!;
      if (selection.length === 0) continue;
      const { low, high } = intervalOf(selection);
      claims.push({
        low,
        high,
        call,
        operand,
        selection,
        isWritten,
        fingerprint: 0,
        freedAt: undefined,
      });
    }
  }
  return claims;
}

export class Claims {
  size = 0;
  #reads = new Intervals<Claim>();
  #writes = new Intervals<Claim>();

  add(claim: Claim): void {
    (claim.isWritten ? this.#writes : this.#reads).add(claim);
    this.size++;
  }

  delete(claim: Claim): void {
    (claim.isWritten ? this.#writes : this.#reads).delete(claim);
    this.size--;
  }

  clear(): void {
    [this.#reads, this.#writes, this.size] = [new Intervals(), new Intervals(), 0];
  }

  /** One that meets the interval and passes the test. */
  find(interval: Interval, test: (claim: Claim) => boolean): Claim | undefined {
    return this.#writes.find(interval, test) ?? this.#reads.find(interval, test);
  }

  /** One that counts and has an element in common with the claim, where either writes it. */
  conflictWith(claim: Claim, counts?: (other: Claim) => boolean): Claim | undefined {
    const overlaps = (other: Claim) =>
      (counts?.(other) ?? true) && claim.selection.sharedElement(other.selection) !== undefined;
    return claim.isWritten ? this.find(claim, overlaps) : this.#writes.find(claim, overlaps);
  }
}

/** The claims of the requests whose end the program has yet to see. */
export const held: Claims = new Claims();
onReset(() => held.clear());
