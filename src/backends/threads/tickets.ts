// Hands a SharedArrayBuffer to another thread as a few numbers, which a collective can carry.
// Deno's serializer keeps the buffer in a table of the process until its ticket is redeemed, once.
// Only an internal offers that: `postMessage` would need a port between each pair of ranks, or a
// launcher that is never busy.

interface Serializer {
  serialize(buffer: SharedArrayBuffer): Uint8Array;
  deserialize(bytes: Uint8Array): SharedArrayBuffer;
}

/** A ticket is its length, and then its bytes. */
export const TICKET_NUMBERS = 12;

const serializer = (): Serializer => Reflect.get(Deno, Reflect.get(Deno, "internal")).core;

export function ticketFor(buffer: SharedArrayBuffer): number[] {
  const bytes = serializer().serialize(buffer);
  return [bytes.length, ...bytes];
}

export function redeem([length, ...bytes]: readonly number[]): SharedArrayBuffer {
  return serializer().deserialize(Uint8Array.from(bytes.slice(0, length)));
}
