// Whether a path leads every process to the same file, which on a node's own disk it does not.

import { MpiError } from "../core/errors.ts";
import { rankState } from "../runtime/rank_state.ts";
import { agree, systemCall, type Team } from "./team.ts";

export interface Identity {
  readonly inode: number | null;
  readonly size: number;
  readonly modified: number | undefined;
  /** Whether this rank has given the file a time that no other has. */
  readonly isStamped: boolean;
}

const PIECE_BYTES = 2 ** 20;

/**
 * Gives a file a random time, since inode numbers prove little between hosts. Returns what undoes
 * that, or undefined if it is not allowed.
 */
export function stamp(file: Deno.FsFile): (() => void) | undefined {
  const { atime, mtime, isFile } = file.statSync();
  if (!isFile || !atime || !mtime) return undefined;
  try {
    file.utimeSync(atime, 2 ** 30 + crypto.getRandomValues(new Uint32Array(1))[0]! % 2 ** 28);
  } catch {
    return undefined;
  }
  let isRestored = false;
  return () => {
    if (!isRestored) file.utimeSync(atime, mtime);
    isRestored = true;
  };
}

export function identityOf(file: Deno.FsFile, isStamped: boolean): Identity {
  const { ino, size, mtime, isFile } = file.statSync();
  // A device, such as /dev/null, is each host's own.
  if (!isFile) return { inode: null, size: 0, modified: undefined, isStamped };
  return { inode: ino, size, modified: mtime?.getTime(), isStamped };
}

function fingerprintOf(file: Deno.FsFile): number {
  const bytes = new Uint8Array(PIECE_BYTES), words = new Int32Array(bytes.buffer);
  let hash = 1;
  for (let filled = PIECE_BYTES; filled === PIECE_BYTES;) {
    filled = 0;
    for (let more; filled < PIECE_BYTES && (more = file.readSync(bytes.subarray(filled)));) {
      filled += more;
    }
    bytes.fill(0, filled);
    for (let i = 0; 4 * i < filled; i++) {
      hash = Math.imul(hash ^ hash >>> 15 ^ words[i]!, 0x2c1b3c6d);
    }
  }
  file.seekSync(0, Deno.SeekMode.Start);
  return hash;
}

/** Collective. Copies serve for reading, if they are equal, which takes reading them whole. */
export function checkOneFile(
  team: Team,
  path: string,
  file: Deno.FsFile,
  writes: boolean,
  identities: readonly Identity[],
): void {
  const first = identities[0]!, action = `open "${path}"`;
  let other = identities.findIndex(({ inode, size, modified }) =>
    size !== first.size || modified !== first.modified ||
    (!first.isStamped && inode !== first.inode)
  );
  if (other >= 0 && !writes) {
    other = identities.findIndex(({ size }) => size !== first.size);
    if (other < 0) {
      const hashes = agree(team, "openFile", () => systemCall(action, () => fingerprintOf(file)));
      other = hashes.findIndex((hash) => hash !== hashes[0]);
    }
  }
  if (other < 0) return;
  const found = writes ? "different files" : "copies that differ";
  throw new MpiError(
    "IO",
    `Cannot ${action}: on ranks 0 and ${other} the path leads to ${found}; use a file system that all ranks share`,
    { rank: rankState.rank },
  );
}
