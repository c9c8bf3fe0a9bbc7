// Cloning an error between threads loses its class and its `code`, so the rank takes it apart.

import { MpiError } from "../core/errors.ts";

export type PackedError = { thrown: unknown } | {
  name: string;
  message: string;
  stack: string | undefined;
  properties: Record<string, unknown>;
  cause?: PackedError;
};

const MAX_CAUSES = 8;

function cloneable(value: unknown): unknown {
  try {
    return structuredClone(value);
  } catch {
    return Deno.inspect(value);
  }
}

/** The error that came first: one thrown by a disposal on the way out only hides it. */
export function unwrapSuppressed(error: unknown): unknown {
  while (error instanceof SuppressedError) error = error.suppressed;
  return error;
}

export function packError(error: unknown, depth = 0): PackedError {
  if (!(error instanceof Error)) return { thrown: cloneable(error) };
  const own = Object.entries(error).filter(([key]) => key !== "cause" && key !== "name");
  const properties = Object.fromEntries(own.map(([key, value]) => [key, cloneable(value)]));
  if ("code" in error) properties.code = cloneable(error.code);
  if (error instanceof AggregateError) properties.errors = cloneable(error.errors);
  const packed = {
    name: `${error.name}`,
    message: `${error.message}`,
    stack: error.stack,
    properties,
  };
  const hasCause = "cause" in error && depth < MAX_CAUSES;
  return hasCause ? { ...packed, cause: packError(error.cause, depth + 1) } : packed;
}

const CLASSES: Record<string, { prototype: object } | undefined> = {
  ...Deno.errors,
  AggregateError,
  EvalError,
  MpiError,
  RangeError,
  ReferenceError,
  SyntaxError,
  TypeError,
  URIError,
};

export function unpackError(packed: PackedError): unknown {
  if ("thrown" in packed) return packed.thrown;
  const { name, message, stack, properties, cause } = packed;
  const error = new Error(message, cause && { cause: unpackError(cause) });
  Object.setPrototypeOf(error, CLASSES[name]?.prototype ?? Error.prototype);
  Object.defineProperty(error, "name", { value: name, configurable: true, writable: true });
  return Object.assign(error, properties, { stack });
}
