// Solves -∇²u = f on the unit square, with u = 0 on its edges, by conjugate gradients. Each rank
// holds one tile of the grid. A step swaps the tiles' borders, and sums two dot products.
//
//   deno run -A examples/poisson.ts [POINTS_PER_SIDE] [RANKS]
import { type Communicator, type Grid, type Halo, launch } from "../mod.ts";

const TOLERANCE = 1e-9;

// The exact solution is u(x, y) = profile(x) * profile(y), and f follows from it.
const profile = (t: number) => Math.exp(t) * Math.sin(Math.PI * t);
const curvature = (t: number) =>
  (1 - Math.PI ** 2) * profile(t) + 2 * Math.PI * Math.exp(t) * Math.cos(Math.PI * t);

/** This rank's points. Its arrays are row-major, with a halo one point wide on every side. */
class Tile {
  readonly rows: number;
  readonly columns: number;
  readonly stride: number;
  /** It leaves alone what is past the square's edge, so zeros stay there. */
  readonly halo: Halo;
  readonly #origin: readonly [number, number];

  constructor(grid: Grid, points: number) {
    const { start, count } = grid.block([points, points]);
    this.#origin = start as [number, number];
    [this.rows, this.columns] = count as [number, number];
    this.stride = this.columns + 2;
    this.halo = grid.halo({ shape: [this.rows + 2, this.stride] });
  }

  /** A new array with the value of `at` at each point, and zeros in the halo. */
  field(at: (row: number, column: number) => number = () => 0): Float64Array {
    const field = new Float64Array((this.rows + 2) * this.stride);
    for (let i = 1; i <= this.rows; i++) {
      for (let j = 1; j <= this.columns; j++) {
        field[i * this.stride + j] = at(this.#origin[0] + i, this.#origin[1] + j);
      }
    }
    return field;
  }

  /** Sets `image` to the five-point stencil of `field`, and returns this tile's field · image. */
  applyStencil(field: Float64Array, image: Float64Array): number {
    const { rows, columns, stride } = this;
    let dot = 0;
    for (let i = 1; i <= rows; i++) {
      for (let k = i * stride + 1; k <= i * stride + columns; k++) {
        const around = field[k - 1]! + field[k + 1]! + field[k - stride]! + field[k + stride]!;
        image[k] = 4 * field[k]! - around;
        dot += field[k]! * image[k]!;
      }
    }
    return dot;
  }
}

/** Sets y to a * x + b * y, and returns y · y. */
function combine(a: number, x: Float64Array, b: number, y: Float64Array): number {
  let dot = 0;
  for (let k = 0; k < y.length; k++) {
    const value = y[k] = a * x[k]! + b * y[k]!;
    dot += value * value;
  }
  return dot;
}

function solve(comm: Communicator, points: number, report: (line: string) => void = () => {}) {
  using grid = comm.cartesian([0, 0]);
  if (points < grid.dims[0]!) {
    throw new RangeError(`Cannot cut ${points} rows into ${grid.dims[0]} tiles; use fewer ranks`);
  }
  report(`${points} x ${points} points on ${grid.dims.join(" x ")} ranks`);
  const tile = new Tile(grid, points);
  using halo = tile.halo;
  const h = 1 / (points + 1);
  const residual = tile.field((i, j) =>
    -h * h * (curvature(i * h) * profile(j * h) + profile(i * h) * curvature(j * h))
  );
  const [solution, direction, image] = [tile.field(), tile.field(), tile.field()];

  const initial = comm.allreduce(combine(1, residual, 0, direction), "sum");
  const started = performance.now();
  let steps = 0;
  for (let square = initial; square > initial * TOLERANCE ** 2;) {
    halo.exchange(direction);
    const length = square / comm.allreduce(tile.applyStencil(direction, image), "sum");
    combine(length, direction, 1, solution);
    const next = comm.allreduce(combine(-length, image, 1, residual), "sum");
    combine(1, residual, next / square, direction);
    square = next;
    if (++steps % 200 === 0) {
      report(
        `step ${`${steps}`.padStart(5)}: residual ${Math.sqrt(next / initial).toExponential(1)}`,
      );
    }
  }
  const seconds = (performance.now() - started) / 1000;

  // The halo of `solution` has gathered the neighbours' values, so only the points count.
  const exact = tile.field((i, j) => profile(i * h) * profile(j * h));
  const errors = exact.map((value, k) => value === 0 ? 0 : Math.abs(value - solution[k]!));
  const error = comm.allreduce(errors.reduce((a, b) => Math.max(a, b)), "max");
  return { steps, seconds, error };
}

export default function main(comm: Communicator, pointsPerSide = "512") {
  const points = Number(pointsPerSide);
  if (!Number.isInteger(points) || points < 1) {
    throw new RangeError(`Cannot solve on ${pointsPerSide} points a side; pass a positive integer`);
  }
  const report = (line: string) => comm.rank === 0 && console.log(line);
  // A small problem first, so that neither timed solve includes compiling this program.
  solve(comm, Math.min(points, Math.max(128, comm.size)));
  const { steps, seconds, error } = solve(comm, points, report);
  report(`Converged in ${steps} steps and ${seconds.toFixed(2)} s`);
  report(`Largest error against the analytic solution: ${error.toExponential(3)}`);

  using alone = comm.split(comm.rank === 0 ? 0 : undefined);
  if (!alone) return;
  report("Solving again on one rank");
  const serial = solve(alone, points).seconds;
  report(`Speed-up over one rank (${serial.toFixed(2)} s): ${(serial / seconds).toFixed(2)}`);
}

if (import.meta.main) {
  const [points, ranks] = Deno.args;
  await launch(import.meta.url, { ranks: ranks ? Number(ranks) : undefined, args: [points] });
}
