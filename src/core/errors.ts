/** Why an {@linkcode MpiError} was thrown. */
export type MpiErrorCode =
  | "RANK_FAILED"
  | "ABORTED"
  | "DEADLOCK"
  | "MISMATCH"
  | "TIMEOUT"
  | "TRUNCATED"
  | "CANCELLED"
  | "MEMORY_KIND"
  | "OUT_OF_MEMORY"
  | "FREED"
  | "MISUSE"
  | "IO"
  | "CUDA"
  | "MPI"
  | "UNSUPPORTED"
  | "QUEUE_FULL"
  | "TASK_FAILED";

/** Any failure other than a wrong argument, which is a `TypeError` or `RangeError`. */
export class MpiError extends Error {
  /** The kind of failure. */
  readonly code: MpiErrorCode;
  /** The rank of the world where it began. */
  readonly rank: number | undefined;
  /** The code given to `comm.abort`, if that is what stopped the job. */
  declare readonly exitCode?: number;
  /** The index of the item at which a map or a stream failed. */
  declare readonly index?: number;

  /** Makes an error of the given kind. */
  constructor(
    code: MpiErrorCode,
    message: string,
    options: { rank?: number; cause?: unknown; exitCode?: number; index?: number } = {},
  ) {
    super(message, "cause" in options ? { cause: options.cause } : undefined);
    this.code = code;
    this.rank = options.rank;
    if (options.exitCode !== undefined) this.exitCode = options.exitCode;
    if (options.index !== undefined) this.index = options.index;
  }
}
MpiError.prototype.name = "MpiError";

/** Shows a caller's value in an error message, briefly. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 80));
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return value.name ? `the function ${value.name}` : "a function";
  if (typeof value !== "object" || value === null) return String(value);
  const name: string = value.constructor?.name || "Object";
  return `${/^[AEIO]/.test(name) ? "an" : "a"} ${name}`;
}

/** One line about whatever was thrown. It never throws, whatever getters the error has. */
export function summarize(error: unknown): string {
  try {
    return error instanceof Error ? `${error.name}: ${error.message}` : describe(error);
  } catch {
    return "an error that cannot be read";
  }
}

/** Returns `value` if it is an integer from `min` to `max`. `action` completes "Cannot ...". */
export function checkInteger(
  action: string,
  name: string,
  value: unknown,
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) {
    return value;
  }
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  const message = `Cannot ${action}: ${name} is ${describe(value)}; pass an integer ${range}`;
  throw typeof value === "number" ? new RangeError(message) : new TypeError(message);
}
