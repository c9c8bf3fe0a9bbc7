// What is timed on both pools. `pool` has `submit(name, value, transfer)` and `map(name, items)`.

const BATCHES = 5;
const range = (length, make) => Array.from({ length }, (_, i) => make(i));

function check(isRight) {
  if (!isRight) throw new Error("Wrong result");
}

const RECORDS = range(10_000, (id) => ({ id, name: `item ${id}`, cost: id / 4, tags: ["a", "b"] }));
/** In ms: a few long tasks, scattered among many short ones. */
const COSTS = range(200, (i) => i * 37 % 200 < 5 ? 8 : i % 10 === 3 ? 0.5 : 0.02);

/** Each makes the step that is timed, which may have a `prepare` that is not. */
const CELLS = {
  "one-at-a-time": (pool) => () => pool.submit("nothing"),
  "all-at-once": (pool) => () => Promise.all(range(10_000, () => pool.submit("nothing"))),
  "large-arguments": (pool) => {
    // Making a buffer takes longer than passing it, and is no part of either pool.
    const ready = [];
    const step = async () => {
      const bytes = ready.pop();
      check(await pool.submit("lastByte", bytes, [bytes.buffer]) === 7);
    };
    step.prepare = () => {
      if (ready.length === 0) ready.push(...range(32, () => new Uint8Array(2 ** 20).fill(7)));
    };
    return step;
  },
  "records": (pool) => async () => {
    const priced = await pool.map("price", RECORDS);
    check(priced.length === RECORDS.length && priced.every(({ total }, id) => total === id / 2));
  },
  "uneven": (pool) => async () => {
    const results = await Promise.all(COSTS.map((ms) => pool.submit("occupy", ms)));
    check(results.every((ms, i) => ms === COSTS[i]));
  },
};

/** Microseconds per step: the median of some batches, after a warm-up. */
export async function timeCell(pool, cell, batchMs) {
  const step = CELLS[cell](pool);
  const perStep = async (ms) => {
    const end = performance.now() + ms;
    let steps = 0, spent = 0;
    do {
      step.prepare?.();
      const start = performance.now();
      await step();
      spent += performance.now() - start;
      steps++;
    } while (performance.now() < end);
    return spent * 1e3 / steps;
  };
  await perStep(50 * batchMs);
  const batches = [];
  while (batches.length < BATCHES) batches.push(await perStep(8 * batchMs));
  return batches.sort((a, b) => a - b)[BATCHES >> 1];
}
