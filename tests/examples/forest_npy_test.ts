import { assertEquals, assertThrows } from "@std/assert";
import { Buffer } from "node:buffer";
import { describeTable, readRows } from "../../examples/forest_inference/npy.ts";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { run, succeeded, tempDir } from "../support/subprocess.ts";
import { npyBytes } from "./forest/cases.ts";

const fileOf = (bytes) => ({
  size: () => bytes.length,
  readAt: (position, into) => Buffer.from(bytes.subarray(position)).copy(into),
});

const SAVE_WITH_NUMPY = `
import itertools, numpy as np
rows = np.arange(35).reshape(7, 5) * 3
types = "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1".split()
for kind, endian, order, version in itertools.product(types, "<>", "CF", [1, 2, 3]):
    with open(f"{kind}-{ord(endian)}-{order}-{version}.npy", "wb") as file:
        array = rows - 50 if kind[0] in "fi" else rows
        np.lib.format.write_array(file, array.astype(endian + kind, order=order), (version, 0))
np.save("!dtype '|O'.npy", rows.astype(object))
np.save("!dtype '<c16'.npy", rows.astype(complex))
np.save("!dtype '<U3'.npy", rows.astype("U3"))
np.save("!dtype '<M8[s]'.npy", rows.astype("M8[s]"))
np.save("!records with named fields.npy", np.zeros(7, [("shape", "f4"), ("b", "f4")]))
np.save("!shape is (35,).npy", rows.ravel())
np.save("!shape is (7, 5, 1).npy", rows[:, :, None])
np.savez("!archive.npz", rows)
np.savetxt("!not a .npy file.csv", rows, delimiter=",")
`;

const [peer] = MPI_INSTALLS;
testUnless(peer.missing, "the forest example reads or refuses whatever NumPy saves", async () => {
  using directory = tempDir();
  succeeded(await run(peer.bin("python"), ["-c", SAVE_WITH_NUMPY], { cwd: directory.path }));
  const names = [...Deno.readDirSync(directory.path)].map(({ name }) => name);
  assertEquals(names.length, 12 * 2 * 2 * 3 + 9);
  for (const name of names) {
    const file = fileOf(Deno.readFileSync(`${directory.path}/${name}`));
    if (name.startsWith("!")) {
      assertThrows(() => describeTable(file), Error, name.slice(1, -4));
      continue;
    }
    const valueAt = (i) => ({ u: 3 * i, b: Math.min(i, 1) })[name[0]] ?? 3 * i - 50;
    for (const [first, count] of [[0, 7], [2, 4], [6, 1]]) {
      const expected = Float32Array.from({ length: count * 5 }, (_, i) => valueAt(first * 5 + i));
      assertEquals(readRows(file, describeTable(file), first, count), expected, name);
    }
  }
});

Deno.test("the forest example refuses rows of any length but the one in their header", () => {
  const whole = npyBytes("<f4", [3, 2], new Float32Array(6));
  const describe = (bytes) => () => describeTable(fileOf(bytes));
  assertThrows(describe(whole.subarray(0, 0)), Error, "it is empty");
  for (let length = 1; length < whole.length; length++) {
    assertThrows(describe(whole.subarray(0, length)), Error, "truncated");
  }
  assertThrows(describe(Buffer.concat([whole, whole])), Error, "goes on past its array");
  const shrunk = fileOf(whole.subarray(0, -1));
  assertThrows(() => readRows(shrunk, describe(whole)(), 0, 3), Error, "while it was being read");
});
