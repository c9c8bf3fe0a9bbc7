// The rows that come in, and the name under which the predictions go out.
import { statSync } from "node:fs";
import { dirname } from "node:path";
import { type Communicator, loadNpy } from "../../mod.ts";
import { naming } from "./naming.ts";

/** Collective. The number of rows in a file, which must have the model's `columns`. */
export function countRows(comm: Communicator, path: string, columns: number): number {
  const { shape } = loadNpy(comm, path, {
    block: (shape) => ({ shape, start: shape.map(() => 0), count: shape.map(() => 0) }),
  }).block;
  return naming(`use the rows ${path}`, () => {
    if (shape.length !== 2) {
      throw new Error(`its shape is (${shape.join(", ")}); reshape it to (rows, columns)`);
    }
    if (shape[1] === columns) return shape[0]!;
    const advice = shape[0] === columns
      ? "transpose it"
      : "pass the columns that it was trained on";
    throw new Error(`it has ${shape[1]} columns, and the model takes ${columns}; ${advice}`);
  });
}

/** Collective. Reads `count` rows from row `first` on, as float32. */
export function readRows(
  comm: Communicator,
  path: string,
  first: number,
  count: number,
): Float32Array {
  const { data } = loadNpy(comm, path, {
    block: (shape) => ({ shape, start: [first, 0], count: [count, shape[1]!] }),
  });
  if (data instanceof Float32Array) return data;
  if (!(data instanceof BigInt64Array || data instanceof BigUint64Array)) {
    return new Float32Array(data);
  }
  return new Float32Array(data.length).map((_, i) => Number(data[i]));
}

/** Refuses a wrong name before the work is done, and one that would replace an input. */
export function checkOutput(path: string, inputs: readonly string[]): void {
  naming(`write ${path}`, () => {
    const old = statSync(path, { throwIfNoEntry: false });
    if (!old) return void statSync(dirname(path));
    if (!old.isFile()) throw new Error("it is not a plain file; pass the name of one");
    if (inputs.some((input) => Deno.realPathSync(input) === Deno.realPathSync(path))) {
      throw new Error("it is one of the inputs; pass another name");
    }
  });
}
