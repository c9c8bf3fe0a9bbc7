// What a rank maps, in a process whose address space is limited. For two ranks.
import { assertLess, assertNotMatch, assertThrows } from "@std/assert";
import { type Communicator, launch, MpiError } from "../../../mod.ts";

function mappedKibibytes(): number {
  return Number(/VmSize:\s+(\d+)/.exec(Deno.readTextFileSync("/proc/self/status"))[1]);
}

export default function main(comm: Communicator) {
  // This store of PMIx's needs a fixed address, and fails in the rare process where V8 has taken it.
  assertNotMatch(Deno.readTextFileSync("/proc/self/maps"), /gds.shmem/);
  if (comm.rank === 0) {
    for (const length of [4, 2 ** 20]) comm.send(new Uint8Array(length), 1);
    return;
  }
  const before = mappedKibibytes(), receive = () => comm.recv(new Uint8Array(4), { source: 0 });
  receive();
  assertLess(mappedKibibytes() - before, 2 ** 20);
  assertThrows(receive, MpiError, `has ${2 ** 20} elements and the target holds 4`);
}

if (import.meta.main) await launch(import.meta.url, { peers: "any" });
