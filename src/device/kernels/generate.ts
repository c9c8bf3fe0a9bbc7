// `deno task generate:ptx [FILE.cu...]` embeds each kernel's PTX next to its source. Needs nvcc.
import { resolve } from "node:path";
import { kernelSources, modulePathOf, ptxModule } from "./compile.ts";

const sources = Deno.args.length > 0 ? Deno.args.map((path) => resolve(path)) : kernelSources();
for (const source of sources) {
  await Deno.writeTextFile(modulePathOf(source), await ptxModule(source));
  console.log(`Wrote ${modulePathOf(source)}`);
}
