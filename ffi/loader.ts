/** Whether any library may be opened and addresses taken. Asking never causes a prompt. */
export function ffiAllowed(): boolean {
  const status = Deno.permissions.querySync({ name: "ffi" });
  return status.state === "granted" && !status.partial;
}

/** An environment variable, or undefined if it is unset or may not be read. Never prompts. */
export function readEnv(variable: string): string | undefined {
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  return state === "granted" ? Deno.env.get(variable) : undefined;
}

/** An opened library and the name that it was found under, or why none was opened. */
export type Loaded<S extends Deno.ForeignLibraryInterface> =
  | { library: Deno.DynamicLibrary<S>; path: string }
  | { library?: undefined; missing: "permission" | "library"; reason: string };

/** How Linux, macOS and Windows say it. */
const NOT_THERE = /no such file|module (could not be|not) found/i;

/** Opens the first of `candidates` that has every required symbol. Never throws or prompts. */
export function openLibrary<const S extends Deno.ForeignLibraryInterface>(
  name: string,
  candidates: readonly string[],
  symbols: S,
): Loaded<S> {
  if (!ffiAllowed()) {
    return {
      missing: "permission",
      reason: `loading ${name} needs the --allow-ffi flag, with no path list`,
    };
  }
  const failures: string[] = [];
  for (const path of candidates) {
    try {
      return { library: Deno.dlopen(path, symbols), path };
    } catch (error) {
      const { message } = error as Error;
      failures.push(NOT_THERE.test(message) ? path : `${path} (${message})`);
    }
  }
  return { missing: "library", reason: `${name} was not found; tried ${failures.join(", ")}` };
}

/** Opens a system library when it is first called. It returns undefined if that cannot be done. */
export function onFirstUse<const S extends Deno.ForeignLibraryInterface>(
  candidates: readonly string[],
  symbols: S,
): () => Deno.DynamicLibrary<S>["symbols"] | undefined {
  let loaded: Loaded<S> | undefined;
  return () => (loaded ??= openLibrary("libc", candidates, symbols)).library?.symbols;
}

/** A string as C wants it. */
export function cString(text: string): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(`${text}\0`);
}

/** The string that C left in a buffer. */
export function fromCString(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return new TextDecoder().decode(end < 0 ? bytes : bytes.subarray(0, end));
}
