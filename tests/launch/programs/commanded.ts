// A program for the command: it calls no `launch`. Its first argument picks what it does.
import type { Communicator } from "../../../mod.ts";

function explode(): never {
  throw Object.assign(new RangeError("the pivot is zero"), { code: "E_PIVOT" });
}

export default function main(comm: Communicator, action: string, ...rest: string[]) {
  const isLast = comm.rank === comm.size - 1;
  switch (action) {
    case "report": {
      const kinds = comm.getInfo().get("mpi_memory_alloc_kinds");
      const ranks = comm.allreduce(1, "sum");
      if (isLast) console.log(JSON.stringify({ ranks, backend: comm.backend, kinds, rest }));
      return;
    }
    case "throw":
      if (isLast) explode();
      break;
    case "truncate":
      if (isLast) comm.send(new Int8Array(9), 0);
      else comm.recv(new Int8Array(2));
      break;
    case "abort":
      if (isLast) comm.abort(7);
      break;
    case "deadlock":
      comm.recv(Uint8Array, { source: (comm.rank + 1) % comm.size, tag: 7 });
      break;
    case "spin":
      comm.barrier();
      if (isLast) console.log("spinning");
      while (isLast);
  }
  comm.barrier();
}
