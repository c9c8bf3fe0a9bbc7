/** One parameter of a kernel. */
export interface Parameter {
  readonly bytes: number;
  /** True for a struct or anything else that PTX declares as an array of bytes. */
  readonly aggregate: boolean;
}

/**
 * The parameters that a kernel's PTX declares, or undefined if they cannot be read. CUDA takes
 * their number and sizes on trust, and reads past a list that is too short.
 */
export function parametersOf(ptx: string, name: string): Parameter[] | undefined {
  const code = ptx.replace(/\/\/.*|\/\*[^]*?\*\//g, "");
  const entries = code.matchAll(/\.entry\s+([\w$]+)\s*(?:\(([^)]*)\))?/g);
  const entry = entries.find((match) => match[1] === name);
  if (!entry) return undefined;
  const parameters: Parameter[] = [];
  for (const text of (entry[2] ?? "").split(",").filter((text) => text.trim())) {
    const bits = /\.[bsuf](8|16|32|64|128)\b/.exec(text)?.[1];
    const length = /\[\s*(\w+)\s*\]/.exec(text)?.[1];
    const bytes = Number(bits) / 8 * Number(length ?? 1);
    if (Number.isNaN(bytes)) return undefined;
    parameters.push({ bytes, aggregate: length !== undefined });
  }
  return parameters;
}
