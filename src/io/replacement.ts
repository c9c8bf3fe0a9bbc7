import { systemCall } from "./team.ts";

/** A new file beside an old one, which takes its name once it is whole. */
export interface Replacement {
  /** The file to replace, which for a link is the one that it leads to. */
  readonly target: string;
  readonly partial: string;
}

function mayRead(path: string): boolean {
  return Deno.permissions.querySync({ name: "read", path }).state === "granted";
}

function statIfThere(path: string): Deno.FileInfo | undefined {
  try {
    return Deno.statSync(path);
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

function directoryOf(path: string): string {
  return path.replace(Deno.build.os === "windows" ? /[^/\\]*$/ : /[^/]*$/, "") || ".";
}

/** Creates the new file, empty, with the old one's permissions. */
export function beginReplacement(action: string, path: string): Replacement {
  return systemCall(action, () => {
    const old = mayRead(path) ? statIfThere(path) : undefined;
    // A rename would put a file in the place of a device such as /dev/null.
    if (old && !old.isFile) throw new Error("it is not a plain file; pass the name of one");
    const target = old && Deno.lstatSync(path).isSymlink ? Deno.realPathSync(path) : path;
    const partial = `${target}.${crypto.randomUUID().slice(0, 8)}.partial`;
    if (Deno.permissions.querySync({ name: "write", path: partial }).state !== "granted") {
      throw new Deno.errors.NotCapable(
        `write access to its directory is not granted; pass --allow-write=${directoryOf(target)}`,
      );
    }
    const mode = old?.mode ? old.mode & 0o777 | 0o200 : undefined;
    Deno.writeFileSync(partial, new Uint8Array(), { createNew: true, mode });
    return { target, partial };
  });
}

export function finishReplacement(action: string, { target, partial }: Replacement): void {
  systemCall(action, () => Deno.renameSync(partial, target));
  const path = directoryOf(target);
  if (!mayRead(path)) return;
  try {
    using directory = Deno.openSync(path);
    directory.syncSync();
  } catch { /* Some systems cannot sync a directory. After a power cut the old file is back. */ }
}

export function abandonReplacement({ partial }: Replacement): void {
  try {
    Deno.removeSync(partial);
  } catch { /* Another rank was first. */ }
}
