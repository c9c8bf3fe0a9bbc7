import { LIBC_NAMES } from "../libc.ts";
import { type Loaded, openLibrary } from "../loader.ts";

const SYMBOLS = {
  getenv: { parameters: ["buffer"], result: "pointer" },
  setenv: { parameters: ["buffer", "buffer", /* overwrite */ "i32"], result: "i32" },
} as const;

let libc: Loaded<typeof SYMBOLS> | undefined;

/**
 * An environment variable as libmpi will see it, so --allow-ffi serves in place of --allow-env.
 * Undefined if it is unset, denied, or readable neither way. Never prompts.
 */
export function launcherVariable(variable: string): string | undefined {
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  if (state !== "prompt") return state === "granted" ? Deno.env.get(variable) : undefined;
  libc ??= openLibrary("libc", LIBC_NAMES, SYMBOLS);
  const value = libc.library?.symbols.getenv(new TextEncoder().encode(`${variable}\0`));
  return value ? Deno.UnsafePointerView.getCString(value) : undefined;
}

/** Sets a variable for libmpi to read, unless the user has. */
export function defaultVariable(variable: string, value: string): void {
  setVariable(variable, value, false);
}

export function setVariable(variable: string, value: string, overwrite = true): void {
  libc ??= openLibrary("libc", LIBC_NAMES, SYMBOLS);
  const encoder = new TextEncoder();
  libc.library?.symbols.setenv(
    encoder.encode(`${variable}\0`),
    encoder.encode(`${value}\0`),
    +overwrite,
  );
}
