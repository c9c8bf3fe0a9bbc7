// Stands in for @std/assert where that package cannot be fetched. Each function has the
// meaning of its namesake, so a test that passes with one passes with the other.
import nodeAssert from "node:assert";

export const AssertionError = nodeAssert.AssertionError;

type ErrorClass<E extends Error> = abstract new (...args: never[]) => E;

const show = (value: unknown) => Deno.inspect(value, { depth: 6, strAbbreviateSize: 20_000 });

function failWith(text: string, message?: string): never {
  nodeAssert.fail(message ? `${text}: ${message}` : text);
}

function sameEntries(
  a: Map<unknown, unknown>,
  b: Map<unknown, unknown>,
  seen: Map<object, object>,
) {
  const unmatched = [...b];
  return [...a].every(([key, value]) => {
    const index = unmatched.findIndex(([k, v]) => same(key, k, seen) && same(value, v, seen));
    return index >= 0 && unmatched.splice(index, 1);
  });
}

/** Of an instance, getters and hidden properties count too, such as an error's stack. */
function comparedKeys(value: object): PropertyKey[] {
  const prototype = Object.getPrototypeOf(value) ?? Object.prototype;
  if (prototype === Object.prototype || prototype === Array.prototype) {
    return Reflect.ownKeys({ ...value });
  }
  const keys = [];
  for (let each = value; each && each !== Object.prototype; each = Object.getPrototypeOf(each)) {
    keys.push(...Reflect.ownKeys(each));
  }
  return keys;
}

// Not isDeepStrictEqual, which differs: here 0 equals -0, and an object with no prototype equals a
// plain one.
function same(a: unknown, b: unknown, seen: Map<object, object>): boolean {
  if (a === b || Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return false;
  const prototypeOf = (value: object) => Object.getPrototypeOf(value) ?? Object.prototype;
  if (prototypeOf(a) !== prototypeOf(b)) return false;
  if (a instanceof Date) return Object.is(+a, +b);
  if (a instanceof RegExp || a instanceof URL) return String(a) === String(b);
  if (a instanceof ArrayBuffer || a instanceof SharedArrayBuffer) {
    return same(new Uint8Array(a), new Uint8Array(b as ArrayBuffer), seen);
  }
  if (ArrayBuffer.isView(a) && !(a instanceof DataView)) {
    const [x, y] = [a as Uint8Array, b as Uint8Array];
    return x.length === y.length && x.every((value, i) => value === y[i] || Object.is(value, y[i]));
  }
  if (seen.get(a) === b) return true;
  seen.set(a, b);
  if (Object.keys(a).length !== Object.keys(b).length) return false;
  if (a instanceof Map || a instanceof Set) {
    const other = b as typeof a;
    return a.size === other.size &&
      sameEntries(new Map(a.entries()), new Map(other.entries()), seen);
  }
  if (Array.isArray(a) && a.length !== (b as unknown[]).length) return false;
  const keys = [...new Set([...comparedKeys(a), ...comparedKeys(b)])];
  return keys.every((key) =>
    key in a === key in b && same(Reflect.get(a, key), Reflect.get(b, key), seen)
  );
}

export function equal(a: unknown, b: unknown): boolean {
  return same(a, b, new Map());
}

export function assert(value: unknown, message = "Expected a truthy value"): asserts value {
  if (!value) nodeAssert.fail(message);
}

export function assertFalse(value: unknown, message = "Expected a falsy value") {
  if (value) nodeAssert.fail(message);
}

export function fail(message?: string): never {
  failWith("Failed assertion", message);
}

export function unreachable(message?: string): never {
  failWith("Unreachable", message);
}

function comparison<T>(holds: (actual: T, expected: T) => boolean, relation: string) {
  return (actual: T, expected: T, message?: string) => {
    if (holds(actual, expected)) return;
    failWith(`Expected ${show(actual)}\n${relation} ${show(expected)}`, message);
  };
}

export const assertEquals = comparison(equal, "to equal");
export const assertNotEquals = comparison((a, b) => !equal(a, b), "not to equal");
export const assertStrictEquals = comparison(Object.is, "to be");
export const assertNotStrictEquals = comparison((a, b) => !Object.is(a, b), "not to be");
export const assertGreater = comparison<number>((a, b) => a > b, ">");
export const assertGreaterOrEqual = comparison<number>((a, b) => a >= b, ">=");
export const assertLess = comparison<number>((a, b) => a < b, "<");
export const assertLessOrEqual = comparison<number>((a, b) => a <= b, "<=");
export const assertStringIncludes = comparison<string>((a, b) => a.includes(b), "to contain");
export const assertArrayIncludes = comparison<ArrayLike<unknown>>(
  (a, b) => Array.from(b).every((wanted) => Array.from(a).some((item) => equal(item, wanted))),
  "to include",
);

export function assertMatch(actual: string, pattern: RegExp, message?: string) {
  if (!pattern.test(actual)) failWith(`Expected ${show(actual)} to match ${pattern}`, message);
}

export function assertNotMatch(actual: string, pattern: RegExp, message?: string) {
  if (pattern.test(actual)) failWith(`Expected ${show(actual)} not to match ${pattern}`, message);
}

export function assertExists<T>(actual: T, message?: string): asserts actual is NonNullable<T> {
  if (actual === undefined || actual === null) failWith(`Expected a value, not ${actual}`, message);
}

export function assertAlmostEquals(
  actual: number,
  expected: number,
  tolerance = Math.abs(expected * 1e-7),
  message?: string,
) {
  if (Object.is(actual, expected) || Math.abs(expected - actual) <= tolerance) return;
  failWith(`Expected ${actual} to be within ${tolerance} of ${expected}`, message);
}

export function assertInstanceOf<T>(
  actual: unknown,
  type: abstract new (...args: never[]) => T,
  message?: string,
): asserts actual is T {
  if (!(actual instanceof type)) failWith(`Expected a ${type.name}, not ${show(actual)}`, message);
}

export function assertNotInstanceOf(actual: unknown, type: ErrorClass<Error>, message?: string) {
  if (actual instanceof type) failWith(`Expected anything but a ${type.name}`, message);
}

function holdsSubset(actual: unknown, expected: unknown): boolean {
  const isRecord = Array.isArray(expected) || expected?.constructor === Object;
  if (!isRecord || typeof actual !== "object" || !actual) return equal(actual, expected);
  return Object.entries(expected as object).every(([key, value]) =>
    Object.hasOwn(actual, key) && holdsSubset(Reflect.get(actual, key), value)
  );
}

export const assertObjectMatch = comparison<object>(holdsSubset, "to have the properties of");

export function assertIsError<E extends Error>(
  error: unknown,
  type?: ErrorClass<E>,
  text?: string | RegExp,
  message?: string,
): asserts error is E {
  assertInstanceOf(error, type ?? Error, message);
  if (typeof text === "string") assertStringIncludes(error.message, text, message);
  else if (text) assertMatch(error.message, text, message);
}

// The second argument of assertThrows and assertRejects is an error class or a failure message.
function checkThrown<E extends Error>(
  outcome: { error: unknown } | undefined,
  type?: ErrorClass<E> | string,
  text?: string,
  message?: string,
): E {
  if (!outcome) failWith("Expected an error", typeof type === "string" ? type : message);
  if (typeof type === "function") assertIsError(outcome.error, type, text, message);
  return outcome.error as E;
}

export function assertThrows<E extends Error>(
  action: () => unknown,
  type?: ErrorClass<E> | string,
  text?: string,
  message?: string,
): E {
  try {
    action();
  } catch (error) {
    return checkThrown({ error }, type, text, message);
  }
  return checkThrown(undefined, type, text, message);
}

export async function assertRejects<E extends Error>(
  action: () => PromiseLike<unknown>,
  type?: ErrorClass<E> | string,
  text?: string,
  message?: string,
): Promise<E> {
  let promise;
  try {
    promise = action();
  } catch (error) {
    failWith(`Expected a rejection, but the function threw ${show(error)}`, message);
  }
  if (typeof promise?.then !== "function") failWith("Expected a promise", message);
  const outcome = await promise.then(() => undefined, (error) => ({ error }));
  return checkThrown(outcome, type, text, message);
}
