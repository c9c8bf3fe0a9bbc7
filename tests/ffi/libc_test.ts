import { assert } from "@std/assert";
import { Buffer } from "node:buffer";
import { addressOf, copyBytes, hasLibc } from "../../ffi/libc.ts";
import { Random } from "../support/random.ts";

const PAGE = 4096;

Deno.test("copyBytes() is a memmove at every distance modulo a page", () => {
  assert(hasLibc());
  const random = new Random(1), original = new Uint8Array(8 * PAGE).map(() => random.uint32());
  const [actual, expected] = [original.slice(), original.slice()], from = 3 * PAGE + 5;
  const base = addressOf(actual);
  // Overlapping and apart, before the source and after it.
  for (let distance = -3 * PAGE; distance < 3 * PAGE; distance++) {
    const bytes = random.pick([0, 1, 2047, 2048, 2049, PAGE, 6000, 6000]);
    actual.set(original);
    expected.set(original);
    copyBytes(base + from + distance, base + from, bytes);
    expected.copyWithin(from + distance, from, from + bytes);
    assert(Buffer.compare(actual, expected) === 0, `${bytes} bytes, moved by ${distance}`);
  }
});
