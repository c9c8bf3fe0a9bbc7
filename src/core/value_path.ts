const LONGEST_PATH = 200;

/**
 * Where `target` lies in `root`, written like `value.rows[2].callback`. Searching after a failure
 * spares every successful call the upkeep of a path.
 */
export function pathTo(root: unknown, target: unknown, rootName = "value"): string {
  const paths = new Map<unknown, string>([[root, rootName]]);
  for (const [value, path] of paths) {
    if (value === target) return path;
    for (const [step, child] of childrenOf(value)) {
      const mayLead = child === target || (typeof child === "object" && child !== null);
      if (!mayLead || paths.has(child)) continue;
      const full = path + step;
      paths.set(
        child,
        full.length > LONGEST_PATH ? `${rootName}...${full.slice(-LONGEST_PATH / 2)}` : full,
      );
    }
  }
  // A getter gave something else this time.
  return "a part of it";
}

function* childrenOf(value: unknown): Generator<[step: string, child: unknown]> {
  if (typeof value !== "object" || value === null || ArrayBuffer.isView(value)) return;
  if (value instanceof Map || value instanceof Set) {
    let index = 0;
    for (const [key, member] of value.entries()) {
      yield [`.values()[${index}]`, member];
      yield [`.keys()[${index++}]`, key];
    }
  }
  for (
    const key of value instanceof Error ? Object.getOwnPropertyNames(value) : Object.keys(value)
  ) {
    const step = /^[A-Za-z_$][\w$]*$/.test(key)
      ? `.${key}`
      : `[${/^\d+$/.test(key) ? key : JSON.stringify(key)}]`;
    yield [step, Reflect.get(value, key)];
  }
}
