// Checks that work inside a rank, where no import map is to be had.
import { deepStrictEqual, ok } from "node:assert";
import { Buffer } from "node:buffer";
import { type Data, MpiError, type TypedArray } from "../../mod.ts";

export { deepStrictEqual as expectEqual, ok as expect };

const bytesOf = (array: TypedArray) =>
  new Uint8Array(array.buffer, array.byteOffset, array.byteLength);

/** The same type, length and bits, except for a NaN's sign and payload. */
export function expectElements(data: Data, expected: TypedArray, what = "the result") {
  const actual = ArrayBuffer.isView(data) ? data : data.toArray();
  const shape = (array: TypedArray) => `${array.constructor.name}(${array.length})`;
  if (shape(actual) !== shape(expected)) {
    throw new Error(`${what} is ${shape(actual)}, not ${shape(expected)}`);
  }
  if (Buffer.compare(bytesOf(actual), bytesOf(expected)) === 0) return;
  for (let i = 0; i < actual.length; i++) {
    if (Object.is(actual[i], expected[i])) continue;
    const [found, wanted] = [actual[i], expected[i]].map((value) => Deno.inspect(value));
    throw new Error(`element ${i} of ${what}, ${shape(actual)}, is ${found}, not ${wanted}`);
  }
}

/**
 * Returns what `action` throws, which must be of the given class, or an MpiError with the given
 * code, and mention each of `mentions`. A number must stand there as a whole word.
 */
export function expectError(
  action: () => unknown,
  kind: ErrorConstructor | string,
  ...mentions: (string | number | RegExp)[]
): Error {
  const wanted = typeof kind === "string" ? kind : kind.name;
  try {
    action();
  } catch (error) {
    const matches = typeof kind === "string"
      ? error instanceof MpiError && error.code === kind
      : error instanceof kind;
    const found = `${error.code ?? error.name}: ${error.message}`;
    if (!matches) throw new Error(`${action} threw ${found}; expected ${wanted}`, { cause: error });
    for (const mention of mentions) {
      const isThere = typeof mention === "string"
        ? error.message.includes(mention)
        : (mention instanceof RegExp ? mention : RegExp(`(?<!\\d)${mention}(?!\\d)`))
          .test(error.message);
      ok(isThere, `${action} threw ${found}, which does not mention ${mention}`);
    }
    return error;
  }
  throw new Error(`${action} did not throw ${wanted}`);
}

/** Adds `label` to the message of whatever `action` throws or rejects with. */
export async function labelled<T>(label: string | object, action: () => T | Promise<T>) {
  try {
    return await action();
  } catch (error) {
    const text = typeof label === "string"
      ? label
      : JSON.stringify(label, (_, value) => typeof value === "function" ? value.name : value);
    error.message = `${text}: ${error.message}`;
    throw error;
  }
}
