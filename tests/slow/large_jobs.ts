// `deno task test:slow [REGEX]`: buffers of more than 4 GiB, jobs of 64 and 256 ranks, and the
// conformance suite in depth, with and without FFI. It needs about 10 GiB of memory.
import { type Communicator, launch } from "../../mod.ts";
import { expect, expectEqual } from "../conformance/expect.ts";
import { runSuite } from "../conformance/run_suite.ts";
import { runScript, succeeded } from "../support/subprocess.ts";
import { TUNINGS } from "../support/tunings.ts";

const MANY_RANK_CASES = "--only=across the thresholds|any source|barrier|split|grid";
const BYTES = 2 ** 32 + 2 ** 20 + 24;

/** Word i holds `scale * i`, which no copy to or from a wrong offset leaves intact. */
function fill(words: Float64Array, scale: number) {
  for (let i = 0; i < words.length; i++) words[i] = scale * i;
}

function expectFilled(words: Float64Array, scale: number, call: string) {
  for (let i = 0; i < words.length; i++) {
    if (words[i] !== scale * i) throw new Error(`After ${call}, word ${i} is ${words[i]}`);
  }
}

function hugeBuffers(comm: Communicator) {
  const words = new Float64Array(BYTES / 8);
  // As bytes, the number of elements is past 2^32 too.
  const bytes = new Uint8Array(words.buffer);
  if (comm.rank === 0) {
    fill(words, 1);
    comm.send(bytes, 1);
  } else {
    expectEqual([comm.probe().byteLength, comm.recv(bytes).count], [BYTES, BYTES]);
  }
  expectFilled(words, 1, "recv");
  comm.allreduce(words, "sum", { into: words });
  expectFilled(words, 2, "allreduce");
  if (comm.rank === 1) fill(words, 3);
  comm.ibcast(bytes, { root: 1 }).wait();
  expectFilled(words, 3, "ibcast");

  const own = comm.rank === 0 ? bytes.subarray(0, BYTES - 16) : bytes.subarray(BYTES - 16);
  fill(words, 5);
  (comm.rank === 0 ? bytes.subarray(BYTES - 16) : bytes.subarray(0, BYTES - 16)).fill(0);
  expectEqual(comm.allgatherv(own, { into: bytes }).counts, [BYTES - 16, 16]);
  expectFilled(words, 5, "allgatherv");
}

function manyRanks(comm: Communicator) {
  const { rank, size } = comm;
  const everyone = Int32Array.from({ length: size }, (_, i) => i);
  expectEqual(comm.allgather(Int32Array.of(rank)), everyone);
  expectEqual(comm.alltoall(everyone), new Int32Array(size).fill(rank));
  expect(comm.allreduce(new Float32Array(100_000).fill(1), "sum").every((sum) => sum === size));
  const { data } = comm.sendrecv(Int32Array.of(rank), (rank + 1) % size, Int32Array);
  expectEqual(data[0], (rank + size - 1) % size);
}

export default function main(comm: Communicator) {
  (comm.size === 2 ? hugeBuffers : manyRanks)(comm);
}

if (import.meta.main && Deno.args[0] === "--launch") {
  await launch(import.meta.url, { ranks: Number(Deno.args[1]) });
} else if (import.meta.main) {
  const runSelf = async (ffi: boolean, ranks: string) =>
    succeeded(
      await runScript(import.meta.url, ["--launch", ranks], {
        flags: [ffi ? "-A" : "-R"],
        deadlineMs: 900_000,
      }),
    );
  const jobs = {
    "buffers of more than 4 GiB": (ffi) => runSelf(ffi, "2"),
    "64 ranks": (ffi) => runSuite(ffi, "64", ["--depth=0", "--max-bytes=5000", MANY_RANK_CASES]),
    "256 ranks": (ffi) => runSelf(ffi, "256"),
    "every case on 3, 4, 7 and 18 ranks": (ffi) => runSuite(ffi, "3,4,7,18", []),
    "every combination on 2 ranks": (ffi) => runSuite(ffi, "2", ["--depth=2"]),
    async "every case at forced thresholds"(ffi) {
      for (const tuning of Object.values(TUNINGS).slice(1)) {
        await runSuite(ffi, "5", ["--depth=0", "--max-bytes=10000"], tuning);
      }
    },
  };
  for (const [name, job] of Object.entries(jobs)) {
    if (!RegExp(Deno.args[0] ?? "").test(name)) continue;
    for (const ffi of [true, false]) {
      const started = performance.now();
      await job(ffi);
      const seconds = ((performance.now() - started) / 1000).toFixed(0);
      console.log(`Passed in ${seconds} s: ${name}, ${ffi ? "with" : "without"} FFI`);
    }
  }
}
