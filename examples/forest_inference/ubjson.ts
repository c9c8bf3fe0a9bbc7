// Universal Binary JSON, which XGBoost saves unless the file's name ends in .json.

const NUMBERS: Record<string, [bytes: number, get: (view: DataView, at: number) => number]> = {
  i: [1, (view, at) => view.getInt8(at)],
  U: [1, (view, at) => view.getUint8(at)],
  I: [2, (view, at) => view.getInt16(at)],
  l: [4, (view, at) => view.getInt32(at)],
  L: [8, (view, at) => Number(view.getBigInt64(at))],
  d: [4, (view, at) => view.getFloat32(at)],
  D: [8, (view, at) => view.getFloat64(at)],
};
const CONSTANTS: Record<string, unknown> = { Z: null, T: true, F: false };

/** Returns what `JSON.parse` would for the same document, and throws a SyntaxError as it does. */
export function parseUbjson(bytes: Uint8Array): unknown {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const decoder = new TextDecoder();
  let position = 0;

  /** Moves past `count` bytes, and returns where they start. */
  function take(count: number): number {
    if (position + count > bytes.length) throw new SyntaxError("Unexpected end of input");
    return (position += count) - count;
  }
  const marker = () => String.fromCharCode(bytes[take(1)]!);
  const accept = (expected: string) => bytes[position] === expected.charCodeAt(0) && !!marker();

  function length(): number {
    const found = value();
    if (typeof found === "number" && Number.isInteger(found) && found >= 0) return found;
    throw new SyntaxError(`Bad length before byte ${position}`);
  }

  const text = () => decoder.decode(bytes.subarray(take(length()), position));

  /** A container may declare its items' type, and their number in place of a closing marker. */
  function items<T>(closing: string, read: (type?: string) => T): T[] {
    const type = accept("$") ? marker() : undefined;
    const count = accept("#") ? length() : undefined;
    if (count !== undefined && count > bytes.length - position) take(count);
    const found: T[] = [];
    while (count === undefined ? !accept(closing) : found.length < count) found.push(read(type));
    return found;
  }

  function value(type = marker()): unknown {
    const number = NUMBERS[type];
    if (number) return number[1](view, take(number[0]));
    if (type in CONSTANTS) return CONSTANTS[type];
    if (type === "S") return text();
    if (type === "[") return items("]", value);
    if (type === "{") return Object.fromEntries(items("}", (type) => [text(), value(type)]));
    throw new SyntaxError(`Unknown marker before byte ${position}`);
  }

  const document = value();
  if (position === bytes.length) return document;
  throw new SyntaxError(`Unexpected data from byte ${position} on`);
}
