// Every wait for a stream that stays busy must end in a TIMEOUT.
import { assertEquals, assertRejects } from "@std/assert";
import { cuda, launch, Memory, MpiError } from "../../../mod.ts";

const { setBusy } = Deno.dlopen(Deno.env.get("MPI4DENO_LIBCUDART")!, {
  setBusy: { parameters: ["bool"], result: "void" },
}).symbols;

const WAITS = {
  send: (comm, device) => comm.sendrecv(device, 0, Float32Array),
  toArray: (_comm, device) => device.toArray(),
  array: (_comm, _device, pinned) => pinned.array,
  synchronize: () => cuda.synchronize(),
};

export default function main(comm, name) {
  const buffers = ["cuda:device", "cuda:host"].map((kind) =>
    Memory.alloc(Float32Array, 4, { kind }).copyFrom(new Float32Array(4))
  );
  setBusy(true);
  try {
    WAITS[name](comm, ...buffers);
  } finally {
    setBusy(false);
  }
}

if (import.meta.main) {
  for (const name of Object.keys(WAITS)) {
    const options = { ranks: 1, memoryAllocKinds: "cuda", timeout: 100, args: [name] };
    const error = await assertRejects(() => launch(import.meta.url, options), MpiError, "CUDA");
    assertEquals(error.code, "TIMEOUT", name);
  }
}
