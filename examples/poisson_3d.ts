// Solves -∇²u = f in a cube, with u = 0 on its faces, by conjugate gradients with a 27-point stencil.
// Each rank holds one brick. What it prints has the same bits on any number of ranks, because each
// point is computed from the same neighbours in the same order, and every sum is exact.
//
//   deno run -A examples/poisson_3d.ts [POINTS_PER_SIDE] [RANKS]
import { type Communicator, launch, Region, type Subarray } from "../mod.ts";

const TOLERANCE = 1e-10;

/** The weight of a neighbour that is off the centre in no, one, two or all three dimensions. */
const WEIGHTS = [128 / 30, -14 / 30, -3 / 30, -1 / 30];

// The exact solution is u(x, y, z) = profile(x) * profile(y) * profile(z), and f follows from it.
const profile = (t: number) => t * (1 - t * t);
const bend = (t: number) => 6 * t;
const exact = (x: number, y: number, z: number) => profile(x) * profile(y) * profile(z);
const load = (x: number, y: number, z: number) =>
  bend(x) * profile(y) * profile(z) + profile(x) * (bend(y) * profile(z) + profile(y) * bend(z));

type Triple = [number, number, number];

/** This rank's points. Its arrays are row-major, with one layer of ghosts all round. */
class Brick {
  readonly shape: Triple;
  readonly #block: Subarray;
  /** Where each row of points starts. */
  readonly #rows: number[] = [];
  readonly #offsets = new Int32Array(27);
  readonly #weights = new Float64Array(27);

  constructor(block: Subarray) {
    this.#block = block;
    const [depth, height, width] = this.shape = block.count.map((points) => points + 2) as Triple;
    for (let i = 1; i < depth - 1; i++) {
      for (let j = 1; j < height - 1; j++) this.#rows.push((i * height + j) * width + 1);
    }
    for (let n = 0; n < 27; n++) {
      const [i, j, k] = [9, 3, 1].map((scale) => Math.floor(n / scale) % 3 - 1) as Triple;
      this.#offsets[n] = (i * height + j) * width + k;
      this.#weights[n] = WEIGHTS[i * i + j * j + k * k]!;
    }
  }

  /** A new array with the value of `at` at each point, counted from 1 in the whole cube. */
  field(at: (i: number, j: number, k: number) => number = () => 0): Float64Array {
    const [depth, height, width] = this.shape, [i, j, k] = this.#block.start as Triple;
    const field = new Float64Array(depth * height * width);
    for (const row of this.#rows) {
      const line = Math.floor(row / width);
      for (let n = 0; n < width - 2; n++) {
        field[row + n] = at(i + Math.floor(line / height), j + line % height, k + n + 1);
      }
    }
    return field;
  }

  /** An array's points, without its ghosts. */
  interior(field: Float64Array): Region<Float64Array> {
    return Region.subarray(field, {
      shape: this.shape,
      start: [1, 1, 1],
      count: this.#block.count,
    });
  }

  applyStencil(field: Float64Array, image: Float64Array): void {
    const offsets = this.#offsets, weights = this.#weights, length = this.shape[2] - 2;
    for (const row of this.#rows) {
      for (let at = row; at < row + length; at++) {
        let sum = 0;
        for (let n = 0; n < 27; n++) sum += weights[n]! * field[at + offsets[n]!]!;
        image[at] = sum;
      }
    }
  }
}

/** Sets y to a * x + b * y. */
function combine(a: number, x: Float64Array, b: number, y: Float64Array): void {
  for (let i = 0; i < y.length; i++) y[i] = a * x[i]! + b * y[i]!;
}

export default function main(comm: Communicator, pointsPerSide = "48") {
  const points = Number(pointsPerSide), h = 1 / (points + 1);
  if (!Number.isInteger(points) || points < 1) {
    throw new RangeError(`Cannot solve on ${pointsPerSide} points a side; pass a positive integer`);
  }
  using grid = comm.cartesian([0, 0, 0]);
  const brick = new Brick(grid.block([points, points, points]));
  using halo = grid.halo({ shape: brick.shape, corners: true });
  const dot = (a: Float64Array, b: Float64Array) =>
    comm.exactDot(brick.interior(a), brick.interior(b));

  const residual = brick.field((i, j, k) => h * h * load(i * h, j * h, k * h));
  const [solution, direction, image] = [brick.field(), residual.slice(), brick.field()];
  const initial = dot(residual, residual);
  let steps = 0;
  for (let square = initial; square > initial * TOLERANCE ** 2; steps++) {
    halo.exchange(direction);
    brick.applyStencil(direction, image);
    const length = square / dot(direction, image);
    combine(length, direction, 1, solution);
    combine(-length, image, 1, residual);
    const next = dot(residual, residual);
    combine(1, residual, next / square, direction);
    square = next;
  }

  const errors = brick.field((i, j, k) => exact(i * h, j * h, k * h));
  combine(1, solution, -1, errors);
  const integral = comm.exactSum(brick.interior(solution)) * h ** 3;
  const error = Math.sqrt(dot(errors, errors) * h ** 3);
  if (comm.rank !== 0) return;
  console.log(`${points} x ${points} x ${points} points converged in ${steps} steps`);
  console.log(`Integral of the solution: ${integral}`);
  console.log(`Root mean square error: ${error}`);
}

if (import.meta.main) {
  const [points, ranks] = Deno.args;
  await launch(import.meta.url, { ranks: ranks ? Number(ranks) : undefined, args: [points] });
}
