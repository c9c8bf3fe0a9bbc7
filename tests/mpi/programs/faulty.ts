// Jobs that must fail: `faulty.ts NAME`. Or scenarios of the threads back end's table, as JSON.
import { type Communicator, launch, Pool } from "../../../mod.ts";
import { pause } from "../../conformance/context.ts";

const LONG = 100_000;

// The test finds the lines of a call by its comment.
const FAULTS: Record<string, (comm: Communicator, shared: Int32Array) => unknown> = {
  "neither waits": (comm) => comm.bcast(Int32Array.of(1), { root: comm.rank }),
  "both wait": (comm) => comm.bcast(Int32Array.of(1), { root: 1 - comm.rank }), // both wait
  "one returns": (comm) => comm.rank === 0 || comm.bcast(Int32Array.of(1)),
  "longer root"(comm) {
    const whole = new Int32Array(2 * LONG).fill(comm.rank);
    try {
      comm.bcast(whole.subarray(0, comm.rank === 0 ? 2 * LONG : LONG)); // longer root
    } finally {
      if (whole[LONG] !== comm.rank) console.log("written past the buffer");
    }
  },
  "long counts": (comm) =>
    comm.allgatherv(new Int32Array(LONG), { recvCounts: [LONG, LONG + 1 - comm.rank] }),
  "shared args": (_comm, shared) => Atomics.add(shared, 0, 1),
  "blocked"(comm) {
    if (comm.rank === 0) comm.recv(Int32Array, { source: 1, tag: 5 });
    pause(1500);
    throw new Error("the others have waited long enough");
  },
};

export default function main(comm: Communicator, name: string, shared: Int32Array) {
  return FAULTS[name](comm, shared);
}

if (import.meta.main) {
  const [given, peers] = Deno.args, words = new BigInt64Array(new SharedArrayBuffer(256));
  if (given in FAULTS) {
    await launch(import.meta.url, { peers, args: [given, new Int32Array(words.buffer)] });
  } else {
    await using pool = await Pool.start(import.meta.resolve("../../launch/programs/failures.ts"));
    for (const scenario of JSON.parse(given)) await pool.run("default", [scenario, words]);
  }
}
