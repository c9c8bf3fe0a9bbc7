// `deno task generate:ptx [FILE.cu...]` embeds each kernel's PTX next to its source. Needs nvcc.
import { resolve } from "node:path";
import { kernelSources, modulePathOf, ptxModule } from "./compile.ts";

// A task runs in the checkout, wherever it was started.
const named = Deno.args.map((path) => resolve(Deno.env.get("INIT_CWD") ?? ".", path));
for (const source of named.length > 0 ? named : kernelSources()) {
  const module = modulePathOf(source);
  await Deno.writeTextFile(module, await ptxModule(source));
  console.log(`Wrote ${module}`);
}
