import { fileURLToPath } from "node:url";
import { describe } from "../core/errors.ts";
import type { InfoInit } from "../core/info.ts";
import { checkOptions } from "../core/options.ts";
import { setup } from "../runtime/rank_state.ts";
import { Handle } from "./handle.ts";
import { joinOneFile } from "./identity.ts";
import { agree, checkSame, systemCall, type Team } from "./team.ts";

/** The flags mean what they mean to `Deno.open`, and take effect once, before any rank goes on. */
export interface OpenOptions {
  /** Default: true if no flag is given. */
  read?: boolean;
  /** Allows writes and `setSize`. */
  write?: boolean;
  /** Creates the file if it is missing. Needs `write`. */
  create?: boolean;
  /** Creates the file, and fails if it exists. Needs `write`. */
  createNew?: boolean;
  /** Empties the file. Needs `write`. */
  truncate?: boolean;
  /** Hints: `cb_buffer_size`, `cb_nodes` and `mpi_assert_memory_alloc_kinds`. */
  info?: InfoInit;
}

const FLAGS = ["read", "write", "create", "createNew", "truncate"] as const;
export type Flag = typeof FLAGS[number];

/** A checked call of `openFile`. */
export interface OpenRequest {
  readonly path: string;
  readonly flags: readonly Flag[];
}

function checkPath(path: string | URL): string {
  if (typeof path === "string") return path;
  if (path instanceof URL && path.protocol === "file:") return fileURLToPath(path);
  const found = describe(path instanceof URL ? path.href : path);
  throw new TypeError(`Cannot open a file: the path is ${found}; pass a string or a file: URL`);
}

export function checkOpen(given: string | URL, options: OpenOptions): OpenRequest {
  const path = checkPath(given);
  const refuse = (problem: string) => new TypeError(`Cannot open "${path}": ${problem}`);
  checkOptions(`open "${path}"`, options, [...FLAGS, "info"]);
  for (const key of FLAGS) {
    const value = options[key];
    if (value === undefined) continue;
    if (typeof value !== "boolean") throw refuse(`${key} is ${describe(value)}; pass a boolean`);
  }
  const flags = FLAGS.filter((flag) => options[flag]);
  if (flags.length === 0) {
    if (options.read !== false) return { path, flags: ["read"] };
    throw refuse("neither read nor write is true; pass one of them");
  }
  const needsWrite = flags.find((flag) => flag !== "read");
  if (needsWrite && !options.write) throw refuse(`${needsWrite} needs write; add write: true`);
  return { path, flags };
}

/** Asks first, because a prompt from several threads at once is worse than a refusal. */
function checkPermissions({ path, flags }: OpenRequest): void {
  for (const name of ["read", "write"] as const) {
    if (!flags.includes(name) || Deno.permissions.querySync({ name, path }).state === "granted") {
      continue;
    }
    throw new Deno.errors.NotCapable(`${name} access is not granted; pass --allow-${name}`);
  }
}

function openLocally(path: string, flags: readonly Flag[]): Handle {
  const file = Deno.openSync(path, Object.fromEntries(flags.map((flag) => [flag, true])));
  if (!file.statSync().isDirectory) return new Handle(path, file);
  file.close();
  throw Object.assign(new Deno.errors.IsADirectory("it is a directory"), { code: "EISDIR" });
}

/** Collective. Nothing is created or emptied unless every rank's request is good and the same. */
export function openTogether(team: Team, request: OpenRequest): Handle {
  const { path, flags } = request;
  const action = `open "${path}"`;
  const requests = agree(team, "openFile", () => {
    systemCall(action, () => checkPermissions(request));
    return `"${path}" with ${flags.join(", ")}`;
  });
  checkSame(team, "open a file", "opened", requests);
  let handle: Handle | undefined;
  const open = (flags: readonly Flag[]) => {
    handle ??= systemCall(action, () => openLocally(path, flags));
  };
  try {
    agree(team, "openFile", () => team.rank === 0 ? open(flags) : undefined);
    const join = () => {
      open(flags.filter((flag) => flag === "read" || flag === "write"));
      return handle!.file;
    };
    if (setup.threads >= team.size) agree(team, "openFile", () => void join());
    else joinOneFile(team, path, flags.includes("write"), join);
  } catch (error) {
    handle?.file.close();
    throw error;
  }
  return handle!;
}
