// Runs the heat example, and kills its own process halfway through writing the field.
import heat from "../../../examples/heat.ts";
import { launch } from "../../../mod.ts";
import { intercept } from "./faults.ts";

export default function main(comm, size) {
  using _ = intercept("writeSync", (bytes, write, offset) => {
    if (offset === 0) return write(bytes);
    write(bytes.subarray(0, bytes.length / 2));
    Deno.kill(Deno.pid, "SIGKILL");
  });
  heat(comm, { size, steps: 90, every: 10, checkpoint: "heat.npy", image: "heat.png" });
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: [Number(Deno.args[0])] });
