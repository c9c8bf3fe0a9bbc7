// Reads what NumPy saved in a directory, and saves it again for NumPy to compare.
import { assertEquals, assertThrows } from "@std/assert";
import { loadNpy, MpiError, saveNpy } from "../../../mod.ts";

export default function main(comm, directory, names) {
  for (const name of names) {
    const path = `${directory}/${name}`;
    if (name.startsWith("!")) {
      assertThrows(() => loadNpy(comm, path), MpiError, name.slice(1, -4));
      continue;
    }
    const { data, block } = loadNpy(comm, path);
    if (block.shape.length === 0) assertEquals(data, Float64Array.of(1.5));
    else saveNpy(comm, `${path}.rows`, data, { rowShape: block.shape.slice(1) });
    if (block.shape.length < 3) continue;
    const slab = loadNpy(comm, path, {
      block: (shape) => ({ shape, start: [0, comm.rank, 0], count: shape.with(1, 1) }),
    });
    saveNpy(comm, `${path}.slabs`, slab.data, { block: slab.block });
  }
}
