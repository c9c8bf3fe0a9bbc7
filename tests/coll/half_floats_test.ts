import { assertEquals } from "@std/assert";
import { Pool } from "../../mod.ts";

Deno.test("Float16 arithmetic rounds as Float16Array does, for every value", async () => {
  await using pool = await Pool.start(import.meta.resolve("./half_floats.ts"), { ranks: 2 });
  for (const op of ["sum", "prod", "min", "max"]) {
    assertEquals(await pool.run("wrongHalfFloats", [op]), [[], []]);
  }
});
