// Runs the forest example on the stand-in with a fault: `sabotage.ts FAULT MODEL ROWS OUT`.
import score, { type Settings } from "../../../examples/forest_inference/main.ts";
import { type Communicator, launch } from "../../../mod.ts";
import { failCall, UNKNOWN_ERROR } from "../../support/cudart/control.ts";

function removeOptIn(): void {
  const { dlopen } = Deno;
  Deno.dlopen = ((path: string, symbols: Deno.ForeignLibraryInterface) => {
    const library = dlopen(path, symbols);
    return { symbols: { ...library.symbols, cudaFuncSetAttribute: () => 0 } };
  }) as never;
}

export default function main(comm: Communicator, fault: string, settings: Settings) {
  if (fault === "no-opt-in") removeOptIn();
  else if (comm.rank === 1) failCall("cudaLaunchKernel", UNKNOWN_ERROR, 2);
  score(comm, settings);
}

if (import.meta.main) {
  const [fault, modelPath, rowsPath, outPath] = Deno.args;
  const placement = modelPath.includes("wide") ? "opt-in" : undefined;
  const settings = { modelPath, rowsPath, outPath, placement, batchRows: 100 };
  await launch(import.meta.url, { ranks: 2, args: [fault, settings] });
}
