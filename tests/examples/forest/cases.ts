// The data of the forest example's tests, and comparisons with it.
import { assert, assertEquals } from "@std/assert";
import { Buffer } from "node:buffer";
import { repoPath } from "../../support/subprocess.ts";

export const PROGRAM = "examples/forest_inference/main.ts";
export const KERNEL = "examples/forest_inference/score.cu";
export const CASES = ["cancer", "digits", "wide"];

export const dataPath = (name: string) => repoPath(`tests/data/forest/${name}`);
export const inputsOf = (name: string) => [
  dataPath(`${name}.model.json`),
  dataPath(`${name}.rows.npy`),
];

/** A float32 file as NumPy saves it. */
export function loadNpy(path: string) {
  const bytes = Deno.readFileSync(path), end = 10 + bytes[8]! + 256 * bytes[9]!;
  const header = Buffer.from(bytes).toString("latin1", 0, end);
  return { header, values: new Float32Array(bytes.slice(end).buffer) };
}

export function npyBytes(descr: string, shape: number[], data: ArrayBufferView, fortran = false) {
  const order = fortran ? "True" : "False";
  const literal = `{'descr': '${descr}', 'fortran_order': ${order}, 'shape': (${shape},)}`;
  const header = Buffer.from(`\x93NUMPY\x01\x00\x76\x00${literal.padEnd(117)}\n`, "latin1");
  return Buffer.concat([header, new Uint8Array(data.buffer, data.byteOffset, data.byteLength)]);
}

/** The file has the header that NumPy gave XGBoost's predictions, and their values to 1e-5. */
export function assertMatchesXgboost(path: string, name: string): void {
  const [found, expected] = [loadNpy(path), loadNpy(dataPath(`${name}.expected.npy`))];
  assertEquals([found.header, found.values.length], [expected.header, expected.values.length]);
  for (const [i, value] of found.values.entries()) {
    const wanted = expected.values[i]!;
    assert(Math.abs(value - wanted) <= 1e-5, `${path}[${i}] is ${value}, not ${wanted}`);
  }
}
