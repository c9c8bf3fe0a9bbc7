// Rank functions for hangs_test.ts, which finds some of their lines by the comments.
import { MpiRequest } from "../../mod.ts";
import { STUCK_AFTER } from "../../src/runtime/deadlock.ts";
import { LONGEST_NAP } from "../../src/runtime/patience.ts";

const receives = (comm, length) =>
  Array.from({ length }, (_, tag) => comm.irecv(Int8Array, { tag }));

export async function awaitEachOther(comm) {
  if (comm.rank === 0) await comm.irecv(Int32Array, { source: 1, tag: 7 }); // one
  else await Promise.all(receives(comm, 40)); // many
}

export function waitForAnyOfMany(comm) {
  if (comm.rank === 0) MpiRequest.waitAny(receives(comm, 1000));
}

/** Both ranks await for long enough to be stuck, and then rank 0's timer or server answers. */
export async function awaitWhileHeld(comm, holder) {
  const answer = () => [0, 1].forEach((dest) => comm.objects.send(holder, dest));
  const long = STUCK_AFTER + 2 * LONGEST_NAP;
  if (comm.rank === 0 && holder === "timer") setTimeout(answer, long);
  await using _server = comm.rank === 0 && holder === "server"
    ? Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => new Response())
    : undefined;
  if (_server) Deno.unrefTimer(setTimeout(answer, long));
  return (await comm.objects.irecv()).data;
}

export function stepOnceMore(comm) {
  const data = new Float32Array(1000);
  for (let step = 0; step < 10 + comm.rank; step++) comm.allreduce(data, "sum"); // within
  comm.allreduce(new Float64Array(3), "sum"); // after
}

export async function awaitInTurn(comm) {
  const requests = receives(comm, 3), outcomes = [];
  for (const request of requests) {
    outcomes.push(request.catch((error) => error.code));
    await new Promise((done) => setTimeout(done, 10));
  }
  const codes = await Promise.all(outcomes);
  for (const request of requests) request.cancel();
  return codes;
}
