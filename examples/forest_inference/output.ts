// Replaces a file whole or not at all.
import { statSync } from "node:fs";
import type { Communicator, ParallelFile } from "../../mod.ts";
import { naming } from "./naming.ts";

/** The file that a rename must replace, which for a link is the one that it leads to. */
function targetOf(path: string, inputs: readonly string[]): string {
  const old = statSync(path, { throwIfNoEntry: false });
  if (!old) return path;
  if (!old.isFile()) throw new Error("it is not a plain file; pass the name of one");
  const target = Deno.realPathSync(path);
  if (!inputs.some((input) => Deno.realPathSync(input) === target)) return target;
  throw new Error("it is one of the inputs; pass another name");
}

/** Collective. Every rank's `write` fills its part of a new file, which then takes `path`. */
export function replaceFile(
  comm: Communicator,
  path: string,
  inputs: readonly string[],
  write: (file: ParallelFile) => void,
): void {
  const action = `write ${path}`;
  const prepare = () => {
    const target = targetOf(path, inputs);
    const partial = `${target}.${crypto.randomUUID().slice(0, 8)}.partial`;
    Deno.writeFileSync(partial, new Uint8Array(), { createNew: true });
    return { target, partial };
  };
  const { target, partial } = comm.objects.bcast(
    comm.rank === 0 ? naming(action, prepare) : undefined,
  );
  try {
    using file = comm.openFile(partial, { write: true });
    write(file);
    file.sync();
    file.close();
    if (comm.rank === 0) naming(action, () => Deno.renameSync(partial, target));
  } catch (error) {
    // Each rank tries, since under mpiexec the first to fail has the others killed.
    try {
      Deno.removeSync(partial);
    } catch { /* Another rank was first. */ }
    throw error;
  }
}
