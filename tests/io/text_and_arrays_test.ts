import { assertEquals, assertMatch, assertRejects, assertStringIncludes } from "@std/assert";
import { launch, MpiError, Pool } from "../../mod.ts";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { denoRunArgs, run, runScript, succeeded, tempDir } from "../support/subprocess.ts";
import * as tests from "./programs/text_and_arrays.ts";

const program = (name) => new URL(`./programs/${name}.ts`, import.meta.url);
const PROGRAM = program("text_and_arrays");

Deno.test("lines, ordered writes and .npy files", async (t) => {
  using directory = tempDir();
  await using pool = await Pool.start(PROGRAM, { ranks: 3 });
  for (const name of Object.keys(tests).filter((name) => name !== "default")) {
    const title = name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
    await t.step(title, () => pool.run(name, [`${directory.path}/${name}`]));
  }
});

Deno.test("lines, ordered writes and .npy files need no FFI", async () => {
  using directory = tempDir();
  const flags = ["--allow-read", "--allow-write"];
  assertEquals(succeeded(await runScript(PROGRAM, [directory.path], { flags })).stderr, "");
});

for (const [index, mpi] of MPI_INSTALLS.entries()) {
  testUnless(
    mpi.missing,
    `lines, ordered writes and .npy files work under ${mpi.name}`,
    async () => {
      using directory = tempDir();
      const [mpiexec, ...flags] = mpi.mpiexec(2 - index);
      const deno = [Deno.execPath(), ...denoRunArgs(PROGRAM, [directory.path])];
      succeeded(await run(mpiexec, [...flags, ...deno], { env: { MPI4DENO_LIBMPI: mpi.libmpi } }));
    },
  );
}

Deno.test("traces and reports name the calls on lines and arrays", async () => {
  using directory = tempDir();
  const trace = `${directory.path}/trace.json`, args = [`${directory.path}/data`];
  await using pool = await Pool.start(program("named_calls"), { ranks: 2, trace });
  await pool.run("default", args);
  const { message } = await assertRejects(() => pool.run("disagree", args), MpiError);
  assertMatch(message, /saveNpy[^]*loadNpy|loadNpy[^]*saveNpy/);
  const { traceEvents } = JSON.parse(Deno.readTextFileSync(trace));
  const names = traceEvents.map(({ name }) => name).join();
  for (const name of ["file.head", "file.lines", "file.lineChunks", "saveNpy", "loadNpy"]) {
    assertStringIncludes(names, name);
  }
  assertEquals(traceEvents.find(({ name }) => name === "file.writeOrdered").args.bytes, 3);
});

const SAVE = `
import itertools, numpy as np
random = np.random.default_rng(1)
types = "f2 f4 f8 i1 i2 i4 i8 u1 u2 u4 u8 b1".split()
for i, (kind, endian, order) in enumerate(itertools.product(types, "<>", "CF")):
    bits = random.bytes(7 * 3 * 2 * int(kind[1]))
    array = np.frombuffer(bits, endian + kind).reshape(7, 3, 2)
    with open(f"{i}-{kind}-{order}.npy", "wb") as file:
        np.lib.format.write_array(file, np.array(array, order=order), (i % 3 + 1, 0))
rows = np.arange(35).reshape(7, 5)
for name, array in dict(scalar=1.5, flat=rows[0], columns=rows.T, empty=rows[:0]).items():
    np.save(name, array)
np.save("!dtype '|O'.npy", rows.astype(object))
np.save("!dtype '<c16'.npy", rows.astype(complex))
np.save("!dtype '<U3'.npy", rows.astype("U3"))
np.save("!dtype '<M8[s]'.npy", rows.astype("M8[s]"))
np.save("!records with named fields.npy", np.zeros(7, [("shape", "f4"), ("b", "f4")]))
np.savez("!archive.npz", rows)
np.savetxt("!not a .npy file.csv", rows, delimiter=",")
`;

const COMPARE = `
import glob, io, numpy as np
names = glob.glob("*.npy.*")
for name in names:
    array, expected = np.load(name.rsplit(".", 1)[0]), io.BytesIO()
    if array.dtype == bool: array = array.view("u1")
    if array.dtype.byteorder == ">": array = array.byteswap().view(array.dtype.newbyteorder())
    np.save(expected, np.ascontiguousarray(array))
    assert open(name, "rb").read() == expected.getvalue(), name
print(len(names))
`;

const [peer] = MPI_INSTALLS;
testUnless(
  peer.missing,
  "loadNpy() reads what NumPy saves, and saveNpy() writes its bytes",
  async () => {
    using directory = tempDir();
    const python = async (code) =>
      succeeded(await run(peer.bin("python"), ["-c", code], { cwd: directory.path })).stdout;
    await python(SAVE);
    const names = [...Deno.readDirSync(directory.path)].map(({ name }) => name);
    await launch(program("numpy_files"), { ranks: 3, args: [directory.path, names] });
    assertEquals(await python(COMPARE), `${2 * 48 + 3}\n`);
  },
);
