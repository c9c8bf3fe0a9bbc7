import { LIBC_NAMES } from "../libc.ts";
import { cString, onFirstUse } from "../loader.ts";

const libc = onFirstUse(LIBC_NAMES, {
  getenv: { parameters: ["buffer"], result: "pointer" },
  // Windows lacks it. No libmpi is loaded there, but a launcher must still be noticed.
  setenv: {
    parameters: ["buffer", "buffer", /* overwrite */ "i32"],
    result: "i32",
    optional: true,
  },
});

/**
 * An environment variable as libmpi will see it, so --allow-ffi serves in place of --allow-env.
 * Undefined if it is unset, denied, or readable neither way. Never prompts.
 */
export function launcherVariable(variable: string): string | undefined {
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  if (state !== "prompt") return state === "granted" ? Deno.env.get(variable) : undefined;
  const value = libc()?.getenv(cString(variable));
  return value ? Deno.UnsafePointerView.getCString(value) : undefined;
}

/** Sets a variable for libmpi to read, unless the user has. */
export function defaultVariable(variable: string, value: string): void {
  setVariable(variable, value, false);
}

export function setVariable(variable: string, value: string, overwrite = true): void {
  libc()?.setenv?.(cString(variable), cString(value), +overwrite);
}
