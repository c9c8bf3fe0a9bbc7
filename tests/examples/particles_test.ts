import { assertEquals } from "@std/assert";
import { MPI_INSTALLS } from "../support/mpi_installs.ts";
import { testUnless } from "../support/skip.ts";
import { run, runScript, succeeded, tempDir } from "../support/subprocess.ts";

async function simulate(path: string, steps: number, ranks: number) {
  const args = [path, 1001, steps, ranks].map(String);
  succeeded(await runScript("examples/particles.ts", args, { flags: ["-RW"] }));
  return await Deno.readFile(path);
}

Deno.test("particles.ts writes the same bytes at every rank count", async () => {
  using directory = tempDir();
  const path = `${directory.path}/particles.npy`, alone = await simulate(path, 60, 1);
  for (const ranks of [2, 5]) assertEquals(await simulate(path, 60, ranks), alone);
});

const NUMPY_CHECK = `
import numpy as np
state, found = np.load("start.npy"), np.load("end.npy")
place, speed = state[:, :2], state[:, 2:]
for _ in range(60):
    square = (place * place).sum(axis=1, keepdims=True) + 0.1
    speed -= 0.01 / (square * np.sqrt(square)) * place
    place += 0.01 * speed
print(found.shape, np.array_equal(found, state))
`;

const [peer] = MPI_INSTALLS;
testUnless(peer.missing, "NumPy loads particles.ts's file, and finds the same orbits", async () => {
  using directory = tempDir();
  await simulate(`${directory.path}/start.npy`, 0, 1);
  await simulate(`${directory.path}/end.npy`, 60, 3);
  const outcome = await run(peer.bin("python"), ["-c", NUMPY_CHECK], { cwd: directory.path });
  assertEquals(succeeded(outcome).stdout, "(1001, 4) True\n");
});
