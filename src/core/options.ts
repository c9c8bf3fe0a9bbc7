// Checks of an options object, so that no key in it is ignored without a word.

import { describe } from "./errors.ts";

/** What other libraries, and MPI itself, call some of the options. */
const USUAL_NAMES: Record<string, readonly string[]> = {
  source: ["src", "from"],
  periodic: ["periods"],
  into: ["out", "output", "recvbuf", "target", "result"],
  sendCounts: ["counts"],
  recvCounts: ["counts"],
  sendOffsets: ["sdispls", "displs", "offsets"],
  recvOffsets: ["rdispls", "displs", "offsets"],
  dests: ["destinations"],
  offset: ["disp", "displacement"],
  type: ["etype", "dtype", "datatype"],
  shape: ["sizes", "dims"],
  start: ["starts"],
  count: ["subsizes"],
  info: ["hints"],
  grid: ["gridDim", "blocks"],
  block: ["blockDim", "threads"],
  sharedBytes: ["shared", "sharedMem", "sharedMemBytes", "sharedMemory"],
  args: ["arguments", "params"],
  ranks: ["n", "np", "size", "threads", "workers"],
};

/** Whether one slip of the keyboard, or letter case alone, tells two names apart. */
function areAlike(key: string, known: string): boolean {
  const [a, b] = [key, known].map((name) => name.toLowerCase().replaceAll("_", "")) as [
    string,
    string,
  ];
  let same = 0;
  while (same < a.length && a[same] === b[same]) same++;
  const [restOfA, restOfB] = [a.slice(same), b.slice(same)];
  const swapped = restOfB.charAt(1) + restOfB.charAt(0) + restOfB.slice(2);
  return restOfA === swapped || restOfA.slice(1) === restOfB ||
    (b.length > 2 && (restOfA === restOfB.slice(1) || restOfA.slice(1) === restOfB.slice(1)));
}

/** The error for a key that is not among `known`. `action` completes "Cannot ...". */
export function unknownOption(action: string, key: string, known: readonly string[]): TypeError {
  const meant = known.filter((name) => USUAL_NAMES[name]?.includes(key) || areAlike(key, name));
  const advice = meant.length > 0
    ? `use ${meant.join(" or ")}`
    : known.length > 0
    ? `the options are ${known.join(", ")}`
    : "it takes none";
  return new TypeError(`Cannot ${action}: there is no option ${describe(key)}; ${advice}`);
}

/** Whether a value can hold options. An array, a typed array and a Memory all have a length. */
export function holdsOptions(options: unknown): options is object {
  if (typeof options !== "object" || options === null) return false;
  if (options.constructor === Object) return true;
  // Maps, buffers, promises and their like have a tag, and no keys that a check would find.
  return !("length" in options || Symbol.toStringTag in options);
}

/** Throws unless `options` is left out, or is an object whose keys are all among `known`. */
export function checkOptions(
  action: string,
  options: unknown,
  known: readonly string[],
  name = "options",
): void {
  if (options === undefined || options === null) return;
  if (!holdsOptions(options)) {
    const example = known.length > 0 ? `, such as { ${known.join(", ")} }` : "";
    throw new TypeError(
      `Cannot ${action}: ${name} is ${describe(options)}; pass an object that names them${example}`,
    );
  }
  for (const key in options) if (!known.includes(key)) throw unknownOption(action, key, known);
}

/** `checkOptions` for the calls that take a signal. */
export function checkOptionKeys(action: string, options: unknown, known: readonly string[]): void {
  if (options === null) throw new TypeError(`Cannot ${action}: options is null; pass an object`);
  // A controller serves as { signal }.
  if (!(options instanceof AbortController)) checkOptions(action, options, known);
}

export function checkSignal(action: string, signal: unknown): void {
  if (signal === undefined || signal instanceof AbortSignal) return;
  throw new TypeError(`Cannot ${action}: signal is ${describe(signal)}; pass an AbortSignal`);
}

export function checkTimeout(action: string, timeout: unknown): void {
  if (timeout === undefined || (typeof timeout === "number" && timeout > 0)) return;
  const problem = `Cannot ${action}: timeout is ${describe(timeout)}`;
  const message = `${problem}; pass a positive number of milliseconds`;
  throw typeof timeout === "number" ? new RangeError(message) : new TypeError(message);
}

export function checkCallback(action: string, name: string, callback: unknown): void {
  if (callback === undefined || typeof callback === "function") return;
  throw new TypeError(`Cannot ${action}: ${name} is ${describe(callback)}; pass a function`);
}
