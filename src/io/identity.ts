// Whether a path leads every process to the same file, which on a node's own disk it does not.

import { MpiError } from "../core/errors.ts";
import { rankState } from "../runtime/rank_state.ts";
import { agree, systemCall, type Team } from "./team.ts";

interface Identity {
  readonly inode: number | null;
  readonly size: number;
  readonly born: number;
  readonly changed: number;
  readonly modified: number;
}

const PIECE_BYTES = 2 ** 20;

/**
 * Gives a file a random time, since inode numbers prove little between hosts. Returns what undoes
 * that, or undefined if it is not allowed.
 */
function stamp(file: Deno.FsFile): (() => void) | undefined {
  const { atime, mtime, isFile } = file.statSync();
  if (!isFile || !atime || !mtime) return undefined;
  try {
    file.utimeSync(atime, 2 ** 30 + crypto.getRandomValues(new Uint32Array(1))[0]! % 2 ** 28);
  } catch {
    return undefined;
  }
  return () => file.utimeSync(atime, mtime);
}

function identityOf(file: Deno.FsFile): Identity {
  const { ino, size, birthtime, ctime, mtime, isFile } = file.statSync();
  // A device, such as /dev/null, is each host's own.
  if (!isFile) return { inode: null, size: 0, born: 0, changed: 0, modified: 0 };
  return {
    inode: ino,
    size,
    born: Number(birthtime),
    changed: Number(ctime),
    modified: Number(mtime),
  };
}

/** Somebody else may have written to it between the two looks. */
const isLaterLook = (later: Identity, first: Identity) =>
  later.inode === first.inode && later.born === first.born && later.changed >= first.changed;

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

/**
 * Collective. Has every rank `open` the file, which rank 0 has made. Copies serve for reading, if they
 * are equal, which takes reading them whole.
 */
export function joinOneFile(
  team: Team,
  path: string,
  writes: boolean,
  open: () => Deno.FsFile,
): void {
  const action = `open "${path}"`;
  let restore: (() => void) | undefined, identities: Identity[];
  const [first, isStamped] = agree(team, "openFile", () => {
    if (team.rank !== 0) return undefined;
    if (writes) restore = stamp(open());
    return [identityOf(open()), restore !== undefined] as const;
  })[0]!;
  try {
    identities = agree(team, "openFile", () => identityOf(open()));
  } finally {
    if (isStamped) agree(team, "openFile", () => restore?.());
  }
  let other = identities.findIndex((each) =>
    !isLaterLook(each, first) && !(isStamped && each.modified === first.modified)
  );
  if (other >= 0 && !writes) {
    other = identities.findIndex(({ size }) => size !== first.size);
    if (other < 0) {
      const hashes = agree(team, "openFile", () => systemCall(action, () => fingerprintOf(open())));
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
