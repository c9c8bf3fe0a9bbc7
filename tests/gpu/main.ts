// `deno task test:gpu [flags of deno test]`: every test that can run on a real GPU, on this one.
// It needs no compiler and no toolkit: only libcudart and the driver.
import { cuda } from "../../mod.ts";
import { repoPath } from "../support/subprocess.ts";

function testFiles(folder: string): string[] {
  return [...Deno.readDirSync(folder)].flatMap(({ name, isDirectory }) => {
    const path = `${folder}/${name}`;
    if (isDirectory) return testFiles(path);
    const usesCuda = name.endsWith("_test.ts") &&
      /\b(NO_CUDA|cudaTest)\b/.test(Deno.readTextFileSync(path));
    return usesCuda ? [path] : [];
  });
}

const { available, reason, runtimeVersion, deviceCount } = cuda.status();
if (!available) {
  console.error(`Cannot test on a GPU: ${reason}`);
  Deno.exit(1);
}
console.log(`Testing with CUDA runtime ${runtimeVersion} on ${deviceCount} device(s)`);
const { code } = await new Deno.Command(Deno.execPath(), {
  args: ["task", "--quiet", "test", ...testFiles(repoPath("tests")).sort(), ...Deno.args],
  cwd: repoPath("."),
  // Tests that need the stand-in are skipped, which CI would count as failures.
  env: { MPI4DENO_TEST_GPU: "1", CI: "" },
}).spawn().status;
Deno.exit(code);
