// Wholly free chunks of device memory, which any rank may release when its device has no more. The
// owner may be computing or blocked, so it is not asked: it learns of the loss when it next looks.

import { heap } from "../runtime/heap.ts";
import { PARKING_PLACES, parkingOf } from "../runtime/layout.ts";
import { setup } from "../runtime/rank_state.ts";
import { ALIGNMENT, type Chunk } from "./chunk_source.ts";

/** A place holds a chunk's address, with its device in the low bits, or 0. */
const placesOf = (thread: number) =>
  new BigUint64Array(heap.buffer, parkingOf(thread), PARKING_PLACES);

const parked = new Map<Chunk, number>();
let own: BigUint64Array | undefined;
const vacant: number[] = [];

/** Offers a chunk to the other ranks. If every place is taken, it stays this rank's alone. */
export function park(chunk: Chunk): void {
  const place = vacant.pop() ?? parked.size;
  if (place === PARKING_PLACES) return;
  parked.set(chunk, place);
  Atomics.store(own ??= placesOf(setup.thread), place, BigInt(chunk.address + chunk.device!));
}

/** Withdraws the offer. False if another rank has released the chunk meanwhile. */
export function unpark(chunk: Chunk): boolean {
  const place = parked.get(chunk);
  if (place === undefined) return true;
  parked.delete(chunk);
  vacant.push(place);
  return Atomics.exchange(own!, place, 0n) !== 0n;
}

/** Takes every rank's parked chunks on a device, and returns their addresses. */
export function takeParked(device: number): bigint[] {
  const addresses: bigint[] = [];
  for (let thread = 0; thread < setup.threads; thread++) {
    const places = placesOf(thread);
    for (const [place, entry] of places.entries()) {
      if (entry === 0n || entry % BigInt(ALIGNMENT) !== BigInt(device)) continue;
      if (Atomics.compareExchange(places, place, entry, 0n) !== entry) continue;
      addresses.push(entry - BigInt(device));
    }
  }
  return addresses;
}
