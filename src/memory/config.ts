import { readEnv } from "../../ffi/loader.ts";
import { describe } from "../core/errors.ts";

const MIB = 2 ** 20;
const VARIABLE = "MPI4DENO_ALLOC_CONF";

/** The allocator's settings. A size without a bound is `Infinity`. */
export interface AllocatorConfig {
  /** Steps between two powers of two. 0 and 1 turn that rounding off. */
  divisions: number;
  /** Blocks of this size or more are never split. */
  maxSplitBytes: number;
  /** The least that is asked of the system at a time. */
  chunkBytes: number;
  /** Without a bound, the source's capacity applies. */
  limitBytes: number;
  hugePages: boolean;
}

const DEFAULTS: AllocatorConfig = {
  divisions: 4,
  maxSplitBytes: Infinity,
  chunkBytes: 2 * MIB,
  limitBytes: Infinity,
  hugePages: true,
};

function badValue(key: string, value: string, wanted: string): string {
  return `Cannot configure the allocator: ${key} is ${describe(value)}; pass ${wanted}`;
}

function parseInteger(key: string, value: string, min: number, wanted: string): number {
  if (!/^-?\d+(\.\d+)?$/.test(value)) throw new TypeError(badValue(key, value, wanted));
  const number = Number(value);
  if (Number.isSafeInteger(number) && number >= min) return number;
  throw new RangeError(badValue(key, value, wanted));
}

function parseMebibytes(key: string, value: string, min: number): number {
  return parseInteger(key, value, min, `a whole number of MiB, at least ${min}`) * MIB;
}

const KEYS: Record<string, (key: string, value: string) => Partial<AllocatorConfig>> = {
  roundup_power2_divisions(key, value) {
    const wanted = "0 or a power of two";
    const divisions = parseInteger(key, value, 0, wanted);
    if (!/^(0|10*)$/.test(divisions.toString(2))) {
      throw new RangeError(badValue(key, value, wanted));
    }
    return { divisions };
  },
  max_split_size_mb: (key, value) => ({ maxSplitBytes: parseMebibytes(key, value, 20) }),
  chunk_size_mb: (key, value) => ({ chunkBytes: parseMebibytes(key, value, 0) }),
  limit_mb: (key, value) => ({ limitBytes: parseMebibytes(key, value, 1) }),
  huge_pages(key, value) {
    if (value !== "on" && value !== "off") throw new TypeError(badValue(key, value, "on or off"));
    return { hugePages: value === "on" };
  },
};

/** Reads settings such as "roundup_power2_divisions:4,huge_pages:off". The rest keep their defaults. */
export function parseAllocConf(text: string): AllocatorConfig {
  if (typeof text !== "string") {
    throw new TypeError(
      `Cannot configure the allocator: the settings are ${describe(text)}; ` +
        `pass a string such as "limit_mb:512,huge_pages:off"`,
    );
  }
  const config = { ...DEFAULTS };
  for (const entry of text.split(",")) {
    if (entry.trim() === "") continue;
    const [name, ...value] = entry.split(":");
    const key = name!.trim();
    if (!Object.hasOwn(KEYS, key)) {
      throw new TypeError(
        `Cannot configure the allocator: the key ${describe(key)} is unknown; ` +
          `write key:value with one of ${Object.keys(KEYS).join(", ")}`,
      );
    }
    Object.assign(config, KEYS[key]!(key, value.join(":").trim()));
  }
  if (config.chunkBytes >= config.maxSplitBytes) {
    const wanted = `less than max_split_size_mb, ${config.maxSplitBytes / MIB}`;
    throw new RangeError(badValue("chunk_size_mb", String(config.chunkBytes / MIB), wanted));
  }
  return config;
}

let current: AllocatorConfig | undefined;

/** Sets this thread's settings, before its first allocation. Undefined means the environment's. */
export function configureAllocator(text: string | undefined): void {
  current = text === undefined ? undefined : parseAllocConf(text);
}

/** This thread's settings. */
export function allocatorConfig(): AllocatorConfig {
  return current ??= parseAllocConf(readEnv(VARIABLE) ?? "");
}
