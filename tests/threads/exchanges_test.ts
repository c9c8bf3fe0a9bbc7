// What the launch reports when ranks disagree on an exchange, or never join it.
import { assertEquals, assertMatch, assertRejects } from "@std/assert";
import { launch, MpiError } from "../../mod.ts";

const FAULTS = [
  [
    "shortPart",
    "MISMATCH",
    /rank 1 expected Int32Array\[3\] in alltoallw, but rank 0 gave Int32Array\[2\]/,
  ],
  ["otherCall", "MISMATCH", /rank 0 called alltoallw\(\).*rank 1 called barrier\(\)/s],
  [
    "otherType",
    "MISMATCH",
    /expected \w+Array\[1\] in halo\.exchange, but rank \d gave \w+Array\[1\]/,
  ],
  ["absentNeighbour", "DEADLOCK", /graph\.allgather\(with rank 1\).*exchange_faults\.ts:\d+/s],
];

for (const [fault, code, words] of FAULTS) {
  Deno.test(`an exchange with the fault ${fault} is a ${code}`, async () => {
    const program = new URL("./exchange_faults.ts", import.meta.url);
    const error = await assertRejects(() => launch(program, { ranks: 2, args: [fault] }), MpiError);
    assertEquals(error.code, code);
    assertMatch(error.message, words);
  });
}
