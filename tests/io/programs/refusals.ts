// Real refusals. Run it where files may not pass 1 GiB, and where only DIRECTORY may be written.
//
//   refusals.ts DIRECTORY FORBIDDEN_PATH
import { assertEquals, assertInstanceOf, assertThrows } from "@std/assert";
import { launch, MpiError } from "../../../mod.ts";

const LIMIT = 2 ** 30;

export default function main(comm, directory, forbidden) {
  const options = { write: true, create: true };
  const denied = assertThrows(() => comm.openFile(forbidden, options), MpiError, "--allow-write");
  assertEquals(denied.code, "IO");
  assertInstanceOf(denied.cause, Deno.errors.NotCapable);

  const assertTooLarge = (call) => {
    const { code, cause } = assertThrows(call, MpiError, "File too large");
    assertEquals([code, cause.message.includes("os error 27")], ["IO", true]);
  };
  using file = comm.openFile(`${directory}/full`, options);
  const data = new Uint8Array(100_000);
  // The system takes the first part of each of these, and refuses the rest.
  assertTooLarge(() => file.writeAt(LIMIT - 10, data));
  assertTooLarge(() => file.iwriteAt(LIMIT - 10, data).wait());
  assertTooLarge(() => file.writeAtAll(comm.rank === 1 ? LIMIT - 10 : 0, data));
  assertTooLarge(() => file.setSize(LIMIT + 1));
  const subarray = { shape: [comm.size], start: [comm.rank], count: [1] };
  file.setView({ type: Uint8Array, offset: LIMIT - 10, subarray });
  assertTooLarge(() => file.writeAtAll(0, data));
  // Nobody waits for this one, so closing must not pass for a success.
  if (comm.rank === 1) file.iwriteAt(0, data);
  assertTooLarge(() => file.close());
  assertThrows(() => file.size(), MpiError, "closed");
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: Deno.args });
