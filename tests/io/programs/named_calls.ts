// Makes each call on lines and arrays once, for a trace or a report to name.
import { loadNpy, saveNpy } from "../../../mod.ts";

export default function main(comm, path) {
  using file = comm.openFile(path, { read: true, write: true, create: true });
  file.writeOrdered("é\n");
  file.head(1);
  file.lines();
  file.lineChunks();
  saveNpy(comm, path, new Uint8Array(1));
  loadNpy(comm, path);
}

export function disagree(comm, path) {
  if (comm.rank === 0) saveNpy(comm, path, new Uint8Array(1));
  else loadNpy(comm, path);
}
