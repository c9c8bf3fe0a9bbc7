// The pool that tasks are compared with, as tests/bench/install_peers.sh installs it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { repoPath, run, succeeded } from "../support/subprocess.ts";

const PEERS = Deno.env.get("MPI4DENO_PEERS") ?? repoPath(".cache/peers");
export const PISCINA = join(PEERS, "piscina/node_modules/piscina");

export function piscinaMissing(): string | undefined {
  if (existsSync(PISCINA)) return undefined;
  return "piscina is not installed; run tests/bench/install_peers.sh";
}

export async function describePiscina(): Promise<string> {
  const { version } = JSON.parse(await Deno.readTextFile(join(PISCINA, "package.json")));
  const node = succeeded(await run("node", ["--version"])).stdout.trim().slice(1);
  return `piscina ${version} on Node ${node}`;
}
