// `heap_use.ts CHECK`: how much of the shared heap, and of the launcher, two ranks use. Each check
// needs a new job, since the heap only tells the most that it has held.
import { launch, Memory, MpiRequest } from "../../mod.ts";
import { heap, rankState } from "../../src/bundle/internals.generated.js";
import { BLOCKS_USED } from "../../src/runtime/layout.ts";
import { expect, expectEqual } from "../conformance/expect.ts";
import { range } from "../conformance/oracle.ts";

const MIB = 2 ** 20;

function expectHeapUnder(mib: number) {
  const used = heap.load(BLOCKS_USED) / MIB;
  expect(used < mib, `the heap has grown to ${used} MiB`);
}

export const checks = {
  "freed heap serves other sizes and other senders"(comm) {
    for (const [turn, bytes] of [512, 4096, 1024, 8192, 2048, 256].entries()) {
      const message = new Uint8Array(bytes),
        count = 40 * MIB / bytes,
        sends = comm.rank === turn % 2;
      if (sends) { for (const i of range(count)) comm.send(message.fill(i, 0, 1), 1 - comm.rank); }
      comm.barrier();
      if (!sends) { for (const i of range(count)) expect(comm.recv(message).data[0] === i % 256); }
      comm.barrier();
    }
    // Twice one turn's, which is the most that it grows by before it looks for free blocks.
    expectHeapUnder(100);
  },

  "many large sends wait where they are, and arrive in order"(comm) {
    const data = Int32Array.from(range(20_000)), items = range(2000), length = 17_000;
    const requests = items.map((i) =>
      comm.rank === 0 ? comm.isend(data.subarray(i, i + length), 1) : comm.irecv(Int32Array)
    );
    comm.barrier();
    const results = MpiRequest.waitAll(requests);
    if (comm.rank === 1) expectEqual(results.map(({ data }) => data.at(-1) - length + 1), items);
    expectHeapUnder(8);
  },

  "each buffer behind many Memory sends is relayed once"(comm) {
    const blocks = range(48).map(() => Memory.alloc(Uint8Array, 2 * MIB).subarray(0, MIB / 4));
    const relayed = [], { relay } = rankState;
    rankState.relay = (to, id, buffer) => (relayed.push(id), relay(to, id, buffer));
    const start = (block) => comm.rank === 0 ? comm.isend(block, 1) : comm.irecv(block);
    for (const step of range(4)) {
      if (comm.rank === 0) blocks.forEach((block, i) => block.array.fill(step + i));
      MpiRequest.waitAll([...blocks, ...blocks].map(start));
      expectEqual(blocks.map(({ array }) => array.at(-1)), range(48).map((i) => step + i));
      if (comm.rank === 0 && step === 0) expect(relayed.length > 0, "no buffer was relayed");
    }
    expect(relayed.length < 2 * blocks.length, `${relayed.length} relays`);
  },

  "the 1,500th communicator has a board, and freed ones give theirs back"(comm) {
    const all = range(1500).map(() => comm.dup()), last = all.at(-1);
    const { selected } = last.explain().components.find(({ name }) => name === "shared");
    expectEqual([selected, last.allreduce(comm.rank + 1, "sum")], [true, 3]);
    for (const copy of all) copy.free();
    for (const _ of range(1200)) {
      using copy = comm.dup();
      copy.bcast(new Uint8Array(10_000));
    }
    expectHeapUnder(33);
  },
};

export default (comm, name: string) => checks[name](comm);

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: Deno.args });
