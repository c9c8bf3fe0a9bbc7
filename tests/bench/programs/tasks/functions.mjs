// The tasks, for both pools.

export function nothing() {}

export const lastByte = (bytes) => bytes[bytes.length - 1];

export const price = ({ id, name, cost, tags }) => ({ id, name, total: cost * tags.length });

/** Busy for a time, not for a count of steps, since the two runtimes' compilers differ. */
export function occupy(ms) {
  for (const end = performance.now() + ms; performance.now() < end;);
  return ms;
}

export function churn(steps) {
  let state = steps;
  for (let i = 0; i < steps; i++) state = Math.imul(state ^ state >>> 15, 0x2c1b3c6d) + i | 0;
  return state;
}
