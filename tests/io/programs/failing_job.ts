let file;

/** Leaves a large read on its way into an array that nothing else keeps alive. */
export default function failWhileReading(comm, path) {
  file = comm.openFile(path, { read: true, write: true, create: true });
  file.setSize(2 ** 27);
  file.ireadAt(0, new Uint8Array(2 ** 20)).wait();
  file.ireadAt(0, new Uint8Array(2 ** 27));
  throw new Error("Gave up");
}

export function useOldFile() {
  using old = file;
  return old.size();
}
