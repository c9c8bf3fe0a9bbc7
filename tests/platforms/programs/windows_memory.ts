// What Windows has committed of a job's heap, and what the other bindings answer.
import { equal, ok, rejects } from "node:assert/strict";
import { currentCore, hasLibc, processTime } from "../../../ffi/libc.ts";
import { type Communicator, launch, Memory } from "../../../mod.ts";
import { heap } from "../../../src/bundle/internals.generated.js";

const MIB = 2 ** 20, MEM_COMMIT = 0x1000;

function committedMib(): number {
  const { VirtualQuery } = Deno.dlopen("kernel32.dll", {
    VirtualQuery: { parameters: ["usize", "buffer", "usize"], result: "usize" },
  }).symbols;
  const info = new BigUint64Array(6), [REGION_SIZE, STATE] = [3, 4];
  let committed = 0;
  for (let at = 0; at < heap.buffer.byteLength; at += Number(info[REGION_SIZE])) {
    VirtualQuery(BigInt(heap.address + at), info, BigInt(info.byteLength));
    if (Number(info[STATE] & 0xffffffffn) === MEM_COMMIT) committed += Number(info[REGION_SIZE]);
  }
  return committed / MIB;
}

export default function main(comm: Communicator) {
  ok(hasLibc());
  const idle = committedMib(), started = processTime(), message = new Uint8Array(4096).fill(7);
  comm.barrier();
  for (let i = 0; i < 8192; i++) comm.send(message, 1 - comm.rank);
  comm.barrier();
  const flooded = committedMib();
  for (let i = 0; i < 8192; i++) equal(comm.recv(Uint8Array).data[4095], 7);
  ok(idle < 16 && flooded >= 64 && flooded < 96, `${idle} MiB, then ${flooded} MiB`);
  ok((processTime() - started | 0) > 0 && currentCore() >= 0);

  const memory = Memory.alloc(Uint8Array, 8 * MIB + 256);
  memory.array.fill(1);
  memory.free();
  Memory.emptyCache();
  equal(Memory.stats().reservedBytes, 0);
  return `${idle.toFixed(1)} MiB committed, and ${flooded.toFixed(1)} MiB under 64 MiB of messages`;
}

if (import.meta.main) {
  console.log((await launch(import.meta.url, { ranks: 2 }))[0]);
  Deno.env.set("PMI_SIZE", "2");
  await rejects(launch(import.meta.url), /no MPI library for Windows is supported/);
}
