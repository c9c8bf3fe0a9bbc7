// Particles orbit the middle of a square. Each rank owns one strip of it, and after every step hands
// on the particles that have left. They are saved in the order of their ids, so the file has the
// same bytes on any number of ranks. In Python: x, y, vx, vy = numpy.load("particles.npy").T
//
//   deno run -A examples/particles.ts [FILE] [PARTICLES] [STEPS] [RANKS]
import { type Communicator, launch, saveNpy } from "../mod.ts";

const TIME_STEP = 0.01, SOFTENING = 0.1;

/** `state` has x, y, vx and vy for each particle. */
type Particles = { id: Uint32Array; state: Float64Array };

/** Evenly spread from -1 to 1, and the same for an index whichever rank asks. */
function noise(index: number): number {
  let bits = Math.imul(index + 1, 0x9e3779b1);
  bits = Math.imul(bits ^ bits >>> 16, 0x85ebca6b);
  return Math.imul(bits ^ bits >>> 13, 0xc2b2ae35) / 2 ** 31;
}

/** Moves the particles, and returns the strip that each is now in. The outer strips have no end. */
function move({ id, state }: Particles, strips: number): Int32Array {
  const owners = new Int32Array(id.length);
  for (let i = 0, at = 0; i < id.length; i++, at += 4) {
    const x = state[at]!, y = state[at + 1]!, square = x * x + y * y + SOFTENING;
    const pull = TIME_STEP / (square * Math.sqrt(square));
    state[at] = x + TIME_STEP * (state[at + 2]! -= pull * x);
    state[at + 1] = y + TIME_STEP * (state[at + 3]! -= pull * y);
    owners[i] = Math.max(0, Math.min(strips - 1, (state[at]! + 1) / 2 * strips | 0));
  }
  return owners;
}

function parseWords(): { path: string; count: number; steps: number; ranks: number | undefined } {
  const [path = "particles.npy", ...texts] = Deno.args;
  if (!texts.every((text) => /^\d+$/.test(text))) {
    console.error("Usage: particles.ts [FILE] [PARTICLES] [STEPS] [RANKS]");
    Deno.exit(1);
  }
  const [count = 100_000, steps = 200, ranks] = texts.map(Number);
  return { path, count, steps, ranks };
}

export default function main(comm: Communicator) {
  const { path, count, steps } = parseWords();
  const { start: first, end } = comm.share(count);
  let particles: Particles = {
    id: new Uint32Array(end - first).map((_, i) => first + i),
    state: new Float64Array(4 * (end - first)).map((_, i) => noise(4 * first + i)),
  };
  // Room for them all, so that they move in place. Pages that are never written cost nothing.
  const into = { id: new Uint32Array(count), state: new Float64Array(4 * count) };
  for (let step = 0; step < steps; step++) {
    particles = comm.exchange(particles, move(particles, comm.size), { into }).data;
  }

  saveNpy(comm, path, comm.sort(particles, "id").state, { rowShape: [4] });
  const counts = comm.objects.gather(particles.id.length);
  if (counts) console.log(`Wrote ${path}. Particles in each strip: ${counts.join(", ")}`);
}

if (import.meta.main) await launch(import.meta.url, { ranks: parseWords().ranks });
