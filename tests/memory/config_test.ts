import { assertEquals, assertThrows } from "@std/assert";
import { parseAllocConf } from "../../src/memory/config.ts";
import { roundSize } from "../../src/memory/round_size.ts";
import { Random } from "../support/random.ts";
import { MIB } from "./fake_source.ts";

Deno.test("parseAllocConf() reads every key and keeps the other defaults", () => {
  assertEquals(
    parseAllocConf(
      " roundup_power2_divisions : 8,max_split_size_mb:64, chunk_size_mb:0,limit_mb:8192,huge_pages:off,",
    ),
    {
      divisions: 8,
      maxSplitBytes: 64 * MIB,
      chunkBytes: 0,
      limitBytes: 2 ** 33,
      hugePages: false,
    },
  );
  assertEquals(parseAllocConf("limit_mb:1"), { ...parseAllocConf(""), limitBytes: MIB });
});

Deno.test("parseAllocConf() names a bad key or value", () => {
  for (
    const [text, type, words] of [
      ["limit:3", TypeError, 'key "limit" is unknown'],
      ["constructor:3", TypeError, 'key "constructor" is unknown'],
      ["limit_mb=3", TypeError, 'key "limit_mb=3" is unknown'],
      ["limit_mb", TypeError, 'limit_mb is ""'],
      ["limit_mb:3:4", TypeError, 'limit_mb is "3:4"'],
      ["limit_mb:0x10", TypeError, 'limit_mb is "0x10"'],
      ["limit_mb:0", RangeError, 'limit_mb is "0"'],
      ["chunk_size_mb:-1", RangeError, 'chunk_size_mb is "-1"'],
      ["chunk_size_mb:1.5", RangeError, 'chunk_size_mb is "1.5"'],
      ["roundup_power2_divisions:3", RangeError, 'roundup_power2_divisions is "3"'],
      ["roundup_power2_divisions:4294967297", RangeError, "a power of two"],
      ["max_split_size_mb:19", RangeError, "at least 20"],
      ["max_split_size_mb:20,chunk_size_mb:20", RangeError, "less than max_split_size_mb"],
      ["huge_pages:yes", TypeError, 'huge_pages is "yes"'],
      [4, TypeError, "the settings are 4"],
    ]
  ) assertThrows(() => parseAllocConf(text), type, words);
});

Deno.test("roundSize() gives the published sizes, above 2^32 too", () => {
  for (
    const [bytes, divisions, rounded] of [
      [0, 4, 256],
      [1, 4, 256],
      [257, 8, 512],
      [513, 0, 768],
      [1200, 2, 1536],
      [1200, 4, 1280],
      [2048, 4, 2048],
      [2049, 4, 2560],
      [4097, 8, 4608],
      [100000, 4, 114688],
      [1048577, 1, 1048832],
      [1048577, 4, 1310720],
      [1258291200, 4, 1342177280],
      [4294967295, 4, 4294967296],
      [4294967297, 4, 5368709120],
      [5000000000, 16, 5100273664],
    ]
  ) assertEquals(roundSize(bytes, divisions), rounded, `${bytes} with ${divisions} divisions`);
});

Deno.test("roundSize() agrees with exact arithmetic next to every power of two", () => {
  const random = new Random(1);
  for (let exponent = 1; exponent < 52; exponent++) {
    for (const offset of [-1, 0, 1, random.int(0, 2 ** exponent)]) {
      const bytes = 2 ** exponent + offset;
      const divisions = 2 ** random.int(1, 6);
      const span = 1n << BigInt(bytes.toString(2).length - 1);
      const step = BigInt(Math.max(256, Number(span / BigInt(divisions))));
      assertEquals(roundSize(bytes, divisions), Number((BigInt(bytes) + step - 1n) / step * step));
    }
  }
});
