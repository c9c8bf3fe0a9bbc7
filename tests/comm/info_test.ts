import { assertEquals, assertStrictEquals, assertThrows } from "@std/assert";
import { Info } from "../../mod.ts";

Deno.test("Info holds strings in the order first set", () => {
  const info = new Info({ b: "1", a: "2" });
  assertStrictEquals(info.set("b", "3").set("__proto__", ""), info);
  assertEquals([...info], [["b", "3"], ["a", "2"], ["__proto__", ""]]);
  assertEquals([info.size, info.get("a"), info.get("A"), info.has("toString")], [
    3,
    "2",
    undefined,
    false,
  ]);
  assertEquals([info.delete("a"), info.delete("a"), info.has("a"), info.size], [
    true,
    false,
    false,
    2,
  ]);
  assertEquals(new Info().size, 0);
});

Deno.test("Info copies what it is made from", () => {
  const record = { key: "first" };
  const original = new Info(record);
  const copy = new Info(original);
  record.key = "second";
  copy.set("key", "third");
  assertEquals([original.get("key"), copy.get("key")], ["first", "third"]);
});

Deno.test("Info refuses what is not a string", () => {
  assertThrows(() => new Info({ stripes: 4 }), TypeError, "stripes");
  assertThrows(() => new Info().set("flag", true), TypeError, "flag");
  assertThrows(() => new Info().set(1, "one"), TypeError);
  assertThrows(() => new Info("key=value"), TypeError, "key=value");
  assertThrows(() => new Info(["ab"]), TypeError);
});
