import { testUnless } from "../support/skip.ts";
import { repoPath, run, runScript, succeeded, tempDir } from "../support/subprocess.ts";

const NO_STAND_IN = Deno.build.os !== "linux" && "the stand-in is for Linux";

testUnless(NO_STAND_IN, "the macOS bindings work on a stand-in for libSystem", async () => {
  using directory = tempDir();
  const source = repoPath("tests/platforms/programs/lib_system.c");
  const library = `${directory.path}/libSystem.B.dylib`;
  succeeded(await run(Deno.env.get("CC") ?? "cc", ["-shared", "-fPIC", "-o", library, source]));
  const env = { LD_LIBRARY_PATH: directory.path };
  succeeded(await runScript("tests/platforms/programs/macos_calls.ts", [], { env }));
});
