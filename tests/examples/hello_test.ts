import { assertEquals } from "@std/assert";
import { runScript, succeeded } from "../support/subprocess.ts";

Deno.test("hello.ts greets from every rank, with only --allow-read", async () => {
  const { stdout } = succeeded(await runScript("examples/hello.ts", ["3"], { flags: ["-R"] }));
  assertEquals(stdout.trim().split("\n").sort(), [
    "Hello from rank 0 of 3",
    "Hello from rank 1 of 3",
    "Hello from rank 2 of 3",
    "The ranks add up to 3",
  ]);
});
