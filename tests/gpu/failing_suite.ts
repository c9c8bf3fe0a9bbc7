// Prints as the conformance suite does, for cases that do what their names say.
//
//   failing_suite.ts CASE... --only=REGEX --verbose
const only = RegExp(Deno.args.at(-2)!.slice("--only=".length));
for (const name of Deno.args.slice(0, -2).filter((name) => only.test(name))) {
  if (name === "throws") throw new Error("It is wrong");
  if (name === "crashes") Deno.kill(Deno.pid, "SIGKILL");
  if (name === "hangs") await new Promise((resolve) => setTimeout(resolve, 60_000));
  console.log(`     1 ms  ${name}`);
}
