import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { Buffer } from "node:buffer";
import { crc32, inflateSync } from "node:zlib";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { repoPath, run, runScript, succeeded, tempDir } from "../support/subprocess.ts";

const SIZE = 37;
const flags = ["--allow-read", "--allow-write"];

function heat(cwd, ranks, steps, ...more) {
  const args = ["--ranks", ranks, "--size", SIZE, "--steps", steps, ...more].map(String);
  return runScript(repoPath("examples/heat.ts"), args, { cwd, flags });
}

Deno.test("heat.ts survives a crash in a checkpoint, and restarts bit for bit on other ranks", async () => {
  using straight = tempDir(), resumed = tempDir();
  const read = (directory, name) => Buffer.from(Deno.readFileSync(`${directory.path}/${name}`));
  succeeded(await heat(straight.path, 1, 90));
  succeeded(await heat(resumed.path, 4, 40, "--every", 25));
  const before = read(resumed, "heat.npy");

  const crash = repoPath("tests/io/programs/crash_in_checkpoint.ts");
  assertEquals((await runScript(crash, [String(SIZE)], { cwd: resumed.path })).signal, "SIGKILL");
  const partial = [...Deno.readDirSync(resumed.path)].find(({ name }) => name.endsWith(".partial"));
  const torn = read(resumed, partial.name).length;
  assert(128 < torn && torn < before.length && read(resumed, "heat.npy").equals(before));

  const wrongSize = await heat(resumed.path, 1, 90, "--size", 38);
  assertStringIncludes(wrongSize.stderr, "not a whole checkpoint of 38 by 38");
  assertStringIncludes(succeeded(await heat(resumed.path, 3, 90)).stdout, "at step 40");
  assert(read(resumed, "heat.npy").equals(read(straight, "heat.npy")));

  const png = read(resumed, "heat.png");
  assertEquals(png.toString("latin1", 0, 8), "\x89PNG\r\n\x1a\n");
  const chunks = {};
  for (let at = 8, end; at < png.length; at = end + 4) {
    end = at + 8 + png.readUint32BE(at);
    assertEquals(png.readUint32BE(end), crc32(png.subarray(at + 4, end)));
    chunks[png.toString("latin1", at + 4, at + 8)] = png.subarray(at + 8, end);
  }
  assertEquals(Object.keys(chunks), ["IHDR", "PLTE", "IDAT", "IEND"]);
  assertEquals([chunks.IHDR.readUint32BE(0), chunks.IHDR.readUint32BE(4)], [SIZE, SIZE]);
  const pixels = inflateSync(chunks.IDAT);
  const [corner, heater] = [pixels[1], pixels[12 * (SIZE + 1) + 1 + 11]];
  assertEquals([pixels.length, corner, heater], [SIZE * (SIZE + 1), 0, chunks.PLTE.length / 3 - 1]);
});

Deno.test("heat.ts goes on from a checkpoint that version 0.1.0 wrote", async () => {
  using straight = tempDir(), resumed = tempDir();
  // From `heat.ts --ranks 2 --size 12 --steps 40`.
  Deno.copyFileSync(repoPath("tests/data/heat/release_0.1.0.npy"), `${resumed.path}/heat.npy`);
  succeeded(await heat(straight.path, 1, 50, "--size", 12));
  assertStringIncludes(succeeded(await heat(resumed.path, 2, 50, "--size", 12)).stdout, "step 40");
  assertEquals(...[resumed, straight].map(({ path }) => Deno.readFileSync(`${path}/heat.npy`)));
});

const NUMPY_CHECK = `
import numpy as np
found = np.load("heat.npy")
y, x = (np.indices(found.shape) + 0.5) / len(found)
discs = [(.32, .3, .09, 1), (.4, .72, .05, .8), (.74, .56, .07, .9), (.52, .48, .025, 0)]
def hold(u):
    for row, column, radius, temperature in discs:
        u[(y - row) ** 2 + (x - column) ** 2 < radius ** 2] = temperature
    return u
u = hold(np.zeros(found.shape))
for _ in range(50):
    p = np.pad(u, 1)
    u = hold(u + 0.24 * (p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * u))
print(found.shape, found.dtype, np.array_equal(found, u))
`;

const [peer] = MPI_INSTALLS;
testUnless(
  peer.missing,
  "NumPy loads heat.ts's checkpoint, and computes the same field",
  async () => {
    using directory = tempDir();
    succeeded(await heat(directory.path, 4, 50));
    const outcome = await run(peer.bin("python"), ["-c", NUMPY_CHECK], { cwd: directory.path });
    assertEquals(succeeded(outcome).stdout, `(${SIZE}, ${SIZE}) float64 True\n`);
  },
);
