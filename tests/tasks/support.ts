import { assertEquals, assertRejects } from "@std/assert";
import { MpiError, Pool, type PoolOptions } from "../../mod.ts";

export const RANKS = import.meta.resolve("./programs/ranks.ts");

export const startPool = (options?: PoolOptions) => Pool.start(RANKS, { ranks: 2, ...options });
export const range = (length: number) => Array.from({ length }, (_, i) => i);
export const newGate = (words = 4) => new Int32Array(new SharedArrayBuffer(4 * words));

export function open(gate: Int32Array): void {
  Atomics.store(gate, 0, 1);
  Atomics.notify(gate, 0);
}

export async function until(isTrue: () => boolean): Promise<void> {
  while (!isTrue()) await new Promise((resolve) => setTimeout(resolve, 1));
}

export const untilAt = (gate: Int32Array, count: number) =>
  until(() => Atomics.load(gate, 1) >= count);

export async function assertFails(call: PromiseLike<unknown>, code: string): Promise<MpiError> {
  const error = await assertRejects(() => call, MpiError);
  assertEquals(error.code, code, error.message);
  return error;
}

/** Registers a test with one step for each check. They share a pool. */
export function testOnPool(
  title: string,
  options: PoolOptions,
  checks: Record<string, (pool: Pool) => Promise<void>>,
): void {
  Deno.test(title, async (t) => {
    await using pool = await startPool(options);
    for (const [name, check] of Object.entries(checks)) await t.step(name, () => check(pool));
  });
}
