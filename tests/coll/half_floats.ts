import { Random } from "../support/random.ts";

/** Folds every Float16 with many others, and returns the first few results that differ from V8's. */
export function wrongHalfFloats(comm, op) {
  const fold = { sum: (a, b) => a + b, prod: (a, b) => a * b, min: Math.min, max: Math.max }[op];
  const halves = (bitsAt) =>
    new Float16Array(new Uint16Array(65536).map((_, i) => bitsAt(i)).buffer);
  const random = new Random(16), left = halves((i) => i), wrong = [];
  const edges = [0, 1, 0x3ff, 0x400, 0x1000, 0x3800, 0x3c01, 0x4c00, 0x7bff, 0x7c00, 0x7c01];
  const partners = [
    ...edges.flatMap((bits) => [() => bits, () => bits | 0x8000]),
    ...[0, 1, 0x8000, 0x8001].map((flip) => (i) => i ^ flip),
    ...new Array(8).fill(() => random.uint32()),
  ];
  for (const right of partners.map(halves)) {
    const expected = left.map((a, i) => fold(a, right[i]));
    comm.allreduce(comm.rank === 0 ? left : right, op).forEach((found, i) => {
      if (!Object.is(found, expected[i])) wrong.push(`${op}(${left[i]}, ${right[i]}) = ${found}`);
    });
  }
  return wrong.slice(0, 5);
}
