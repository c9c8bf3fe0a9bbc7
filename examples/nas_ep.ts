// The EP kernel of the NAS Parallel Benchmarks (Bailey et al., 1991), class S: turns 2^24 pairs of
// uniform random numbers into Gaussian ones, and checks their sums against the published values.
//
//   deno run -A examples/nas_ep.ts [RANKS]
import { type Communicator, launch } from "../mod.ts";

const PAIRS = 2 ** 24;
const PUBLISHED = { pairs: 13176389, x: -3.247834652034740e3, y: -6.958407078382297e3 };

const SEED = 271828183n;
const MULTIPLIER = 5 ** 13;
const MODULUS = 2 ** 46;
const HALF = 2 ** 23;

/** The sequence x ← 5^13 x mod 2^46, in two halves of 23 bits so that every product is exact. */
class Uniform {
  #high: number;
  #low: number;

  /** Jumps over `skipped` numbers by repeated squaring. */
  constructor(skipped: number) {
    let state = SEED;
    for (let power = BigInt(MULTIPLIER); skipped > 0; skipped = Math.floor(skipped / 2)) {
      if (skipped % 2 === 1) state = state * power % BigInt(MODULUS);
      power = power * power % BigInt(MODULUS);
    }
    this.#high = Math.floor(Number(state) / HALF);
    this.#low = Number(state) % HALF;
  }

  /** The next number, between -1 and 1. */
  next(): number {
    const lowProduct = (MULTIPLIER % HALF) * this.#low;
    const carry = Math.floor(lowProduct / HALF);
    const cross = Math.imul(MULTIPLIER >> 23, this.#low) + Math.imul(MULTIPLIER, this.#high);
    this.#high = (cross + carry) & (HALF - 1);
    this.#low = lowProduct - carry * HALF;
    return 2 * (this.#high * HALF + this.#low) / MODULUS - 1;
  }
}

/** The sums of the Gaussian pairs from `first` to `end`, and how many lie in each square ring. */
function tally(first: number, end: number) {
  const random = new Uniform(2 * first);
  const sums = new Float64Array(2);
  const rings = new Int32Array(10);
  for (let pair = first; pair < end; pair++) {
    const u = random.next();
    const v = random.next();
    const square = u * u + v * v;
    if (square > 1) continue;
    const scale = Math.sqrt(-2 * Math.log(square) / square);
    sums[0]! += u * scale;
    sums[1]! += v * scale;
    rings[Math.floor(Math.max(Math.abs(u), Math.abs(v)) * scale)]!++;
  }
  return { sums, rings };
}

export default function main(comm: Communicator) {
  const firstOf = (rank: number) => Math.floor(PAIRS * rank / comm.size);
  comm.barrier();
  const started = performance.now();
  const { sums, rings } = tally(firstOf(comm.rank), firstOf(comm.rank + 1));
  comm.allreduce(sums, "sum", { into: sums });
  comm.allreduce(rings, "sum", { into: rings });
  const seconds = (performance.now() - started) / 1000;
  if (comm.rank > 0) return;

  const [x, y, pairs] = [sums[0]!, sums[1]!, rings.reduce((a, b) => a + b)];
  console.log(`NAS EP, class S, on ${comm.size} ranks: ${seconds.toFixed(2)} s`);
  console.log(`Gaussian pairs: ${pairs}`);
  console.log(`Sums: ${x.toExponential(15)} ${y.toExponential(15)}`);
  console.log(`Pairs by ring: ${rings.join(" ")}`);
  const error = Math.max(Math.abs(x / PUBLISHED.x - 1), Math.abs(y / PUBLISHED.y - 1));
  if (pairs !== PUBLISHED.pairs || !(error <= 1e-8)) {
    throw new Error(`Cannot verify the result: it should be ${JSON.stringify(PUBLISHED)}`);
  }
  console.log("Verified against the published values");
}

if (import.meta.main) {
  const [ranks] = Deno.args.map(Number);
  await launch(import.meta.url, { ranks });
}
