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
      failures.push(message.includes("No such file") ? path : `${path} (${message})`);
    }
  }
  return { missing: "library", reason: `${name} was not found; tried ${failures.join(", ")}` };
}
