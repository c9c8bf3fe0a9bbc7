// Turns the bytes of a saved model into a document whose fields are checked as they are read.
import { parseUbjson } from "./ubjson.ts";

const SAVE_AGAIN = 'load it in XGBoost and call save_model("model.json")';

/** How other files that get passed for a model begin. */
const OTHER_FORMATS: [start: RegExp, what: string][] = [
  [/^$/, "it is empty; copy or save it again"],
  [/^binf/, `it is in XGBoost's old binary format; ${SAVE_AGAIN}`],
  [/^\x80/, `it is a Python pickle; ${SAVE_AGAIN}`],
  [/^\x93NUMPY/, "it is a .npy file; pass the model first and the rows second"],
  [/^(\xff\xfe|\xfe\xff)/, "it is UTF-16 text; save it as UTF-8"],
  [/^(.\x8b|PK)/, "it is compressed; unpack it first"],
  [/^(booster\[|\[\s*\{)/, "it comes from dump_model, which leaves parts out; use save_model"],
];

/** XGBoost writes NaN and Infinity, which JSON lacks. */
function parseJson(bytes: Uint8Array): unknown {
  const text = new TextDecoder().decode(bytes).replace(
    /"(?:[^"\\]|\\.)*"|NaN|Infinity/g,
    (token) => token === "NaN" ? "null" : token === "Infinity" ? "1e999" : token,
  );
  return JSON.parse(text);
}

/** The error for a model that does not hold together. */
export function damaged(problem: string): Error {
  return new Error(`${problem}; pass a model as XGBoost's save_model wrote it`);
}

/** A value in the document, which knows its path for the sake of messages. */
export class Field {
  private constructor(readonly value: unknown, readonly path: string) {}

  /** The root of a file in JSON or UBJSON. */
  static parse(bytes: Uint8Array): Field {
    const start = String.fromCharCode(...bytes.subarray(0, 64));
    const other = OTHER_FORMATS.find(([pattern]) => pattern.test(start));
    if (other) throw new Error(other[1]);
    const binary = /^\{[iUIlL$#]/.test(start);
    if (!binary && !/^(\xef\xbb\xbf)?\s*(\{|$)/.test(start)) {
      throw damaged("it is neither a JSON nor a UBJSON object");
    }
    try {
      return new Field(binary ? parseUbjson(bytes) : parseJson(bytes), "");
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      const format = binary ? "UBJSON" : "JSON";
      throw new Error(
        `its ${format} is truncated or damaged (${error.message}); copy or save it again`,
      );
    }
  }

  /** A member, or undefined if it is absent. */
  optional(key: string): Field | undefined {
    const value = (this.value as Record<string, unknown> | null)?.[key];
    return value === undefined ? undefined : new Field(value, this.#pathOf(key));
  }

  get(key: string): Field {
    const field = this.optional(key);
    if (field) return field;
    throw damaged(`it has no ${this.#pathOf(key)}`);
  }

  /** An array's items, of which there must be `length` if that is given. */
  list(length?: number): unknown[] {
    if (!Array.isArray(this.value)) throw damaged(`${this.path} is not a list`);
    if (length === undefined || this.value.length === length) return this.value;
    throw damaged(`${this.path} has ${this.value.length} entries, not ${length}`);
  }

  item(index: number): Field {
    return new Field(this.list()[index], `${this.path}[${index}]`);
  }

  /** Parameters are numbers in strings, and the flags of XGBoost 1 are booleans. */
  number(): number {
    const { value } = this;
    const number = value === null || value === "" || typeof value === "object"
      ? NaN
      : Number(value);
    if (Number.isNaN(number)) throw damaged(`${this.path} is ${this}, not a number`);
    return number;
  }

  integer(min: number, max = 2 ** 31 - 1): number {
    const number = this.number();
    if (Number.isInteger(number) && number >= min && number <= max) return number;
    throw damaged(`${this.path} is ${this}, not an integer from ${min} to ${max}`);
  }

  toString(): string {
    return JSON.stringify(this.value)?.slice(0, 80) ?? "missing";
  }

  #pathOf(key: string): string {
    return this.path ? `${this.path}.${key}` : key;
  }
}
