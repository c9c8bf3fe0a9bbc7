// MPI 4.1's memory allocation kinds: what the world provides, and what an assertion changes.

import { Info, type InfoInit } from "./info.ts";

/** The kinds of memory that `Memory.alloc` makes. */
export type AllocatedKind = "mpi:alloc_mem" | "cuda:host" | "cuda:device" | "cuda:managed";
/** Where a buffer lives. An ordinary typed array is `"system"`. */
export type MemoryKind = "system" | AllocatedKind;
/** `"host"`: no accelerator memory is used. `"device"`: only `"cuda:device"`. `"any"`: look each time. */
export type BufferClass = "host" | "device" | "any";

export const PROVIDED_KEY = "mpi_memory_alloc_kinds";
export const ASSERTED_KEY = "mpi_assert_memory_alloc_kinds";

const RESTRICTORS = new Map([
  ["system", []],
  ["mpi", ["alloc_mem", "win_allocate", "win_allocate_shared"]],
  ["cuda", ["host", "device", "managed"]],
]);

function entriesOf(list: string): string[] {
  return list.split(",").map((entry) => entry.trim()).filter((entry) => entry !== "");
}

/** Every `kind:restrictor` that an entry stands for, or undefined if it names an unknown one. */
function expand(entry: string): string[] | undefined {
  const [kind, ...named] = entry.toLowerCase().split(":").map((name) => name.trim());
  const known = RESTRICTORS.get(kind!);
  if (!known || named.some((restrictor) => !known.includes(restrictor))) return undefined;
  if (known.length === 0) return [kind!];
  return known.filter((restrictor) => named.length === 0 || named.includes(restrictor))
    .map((restrictor) => `${kind}:${restrictor}`);
}

const expandAll = (list: string) => new Set(entriesOf(list).flatMap((e) => expand(e) ?? []));
const isCuda = (kind: string) => kind.startsWith("cuda");

/** The world's answer to a request. `cudaAvailable` is called only if CUDA is asked for. */
export function provideKinds(request: string, cudaAvailable: () => boolean): string {
  const provided = ["mpi", "system"];
  const seen = new Set(provided.map((entry) => expand(entry)!.join()));
  for (const entry of entriesOf(request)) {
    const kinds = expand(entry);
    if (!kinds || seen.has(kinds.join()) || (kinds.some(isCuda) && !cudaAvailable())) continue;
    seen.add(kinds.join());
    provided.push(entry);
  }
  return provided.join(",");
}

/** The kinds that hold for one communicator or file, for its whole life. */
export interface KindsInForce {
  /** The creator's hints, with both memory-kind keys as `getInfo()` must show them. */
  readonly info: Info;
  /** Each kind in force, in lower case with one restrictor, such as `"cuda:device"`. */
  readonly kinds: ReadonlySet<string>;
  readonly buffers: BufferClass;
  /** Where these kinds came from, for `explain()`. */
  readonly reason: string;
}

/** Accepts or ignores the assertion in a new object's hints, given what the world provides. */
export function decideKinds(provided: string, hints?: InfoInit): KindsInForce {
  const info = new Info(hints).set(PROVIDED_KEY, provided);
  const asserted = info.get(ASSERTED_KEY);
  let kinds = expandAll(provided);
  let reason = `the world provides "${provided}"`;
  if (asserted !== undefined) {
    const missing = entriesOf(asserted).find((e) => !expand(e)?.every((kind) => kinds.has(kind)));
    if (missing === undefined) {
      info.set(PROVIDED_KEY, asserted);
      kinds = expandAll(asserted);
      reason = `${ASSERTED_KEY} is "${asserted}"`;
    } else {
      info.delete(ASSERTED_KEY);
      reason += `; the assertion "${asserted}" was ignored because "${missing}" is not provided`;
    }
  }
  const deviceOnly = kinds.size === 1 && kinds.has("cuda:device");
  const buffers = deviceOnly ? "device" : [...kinds].some(isCuda) ? "any" : "host";
  return { info, kinds, buffers, reason };
}
