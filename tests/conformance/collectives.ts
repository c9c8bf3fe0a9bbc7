import { Memory, MpiRequest } from "../../mod.ts";
import { checkCall, MOVEMENTS, OUTPUTS, planCall } from "./collective_calls.ts";
import { REDUCTIONS, startCall } from "./collective_calls.ts";
import { blank, type Context, pause } from "./context.ts";
import { expect, expectElements, expectEqual, labelled } from "./expect.ts";
import { concat, fold, range, sample, TYPES } from "./oracle.ts";

const NAMES = [...REDUCTIONS, ...MOVEMENTS];

async function acrossThresholds(ctx: Context, name: string) {
  for (const index of range(ctx.lengths(Uint8Array).length)) {
    for (const nonblocking of ctx.depth > 0 ? [false, true] : [index % 2 === 1]) {
      for (const output of ctx.depth > 1 ? OUTPUTS : [ctx.shared.pick([...OUTPUTS, "mixed"])]) {
        const type = ctx.shared.pick(TYPES);
        const length = ctx.lengths(type)[index] ?? 0;
        // A threshold may apply to one rank's part or to the whole.
        const perRank = ctx.shared.chance() ? length : Math.ceil(length / ctx.size);
        const isWhole = REDUCTIONS.includes(name) || name === "bcast";
        const given = { name, type, nonblocking, output, length: isWhole ? length : perRank };
        await checkCall(ctx, ctx.comm, given);
      }
    }
  }
}

/** Overlaps that the library may either serve or refuse, shaped alike on every rank. */
function overlaps({ comm, rank, size, ranks, next, previous }: Context, length: number, inputOf) {
  const all = ranks.map(inputOf);
  const block = length / size;
  const transposed = concat(all.map((input) => input.subarray(rank * block, (rank + 1) * block)));
  return [
    ["allreduce", fold("sum", all), (data, into) => comm.allreduce(data, "sum", { into })],
    ["scan", fold("sum", all.slice(0, rank + 1)), (data, into) => comm.scan(data, "sum", { into })],
    ["allgather", concat(all), (data, into) => comm.allgather(data, { into })],
    ["alltoall", transposed, (data, into) => comm.alltoall(data, { into })],
    ["ialltoall", transposed, (data, into) => comm.ialltoall(data, { into }).wait()],
    [
      "reduceScatter",
      fold("sum", all).subarray(rank * block, (rank + 1) * block),
      (data, into) => comm.reduceScatter(data, "sum", { into }),
    ],
    [
      "sendrecv",
      all[previous],
      (data, into) => comm.sendrecv(data, next, into, { source: previous }).data,
    ],
  ];
}

export const collectiveCases = {
  ...Object.fromEntries(NAMES.map((name) => [
    `${name} across the thresholds`,
    (ctx: Context) => acrossThresholds(ctx, name),
  ])),

  async "every collective with each kind of output, and from every root"(ctx: Context) {
    const roots = ctx.depth > 0 && ctx.size < 8 ? ctx.ranks : [0, ctx.size - 1];
    for (const name of NAMES) {
      for (const output of OUTPUTS) await checkCall(ctx, ctx.comm, { name, output });
      if (!/^(reduce$|bcast|gather|scatter)/.test(name)) continue;
      for (const root of roots) await checkCall(ctx, ctx.comm, { name, root });
    }
  },

  async "every movement of every type"(ctx: Context) {
    for (const type of TYPES) {
      const names = ctx.depth > 0 ? MOVEMENTS : [ctx.shared.pick(MOVEMENTS)];
      for (const name of names) await checkCall(ctx, ctx.comm, { name, type, length: 5 });
    }
  },

  async "ranks agree though their buffers are of different kinds"(ctx: Context) {
    if (!ctx.takesArrays) return;
    const { comm, rank, size, ranks } = ctx;
    for (const bytes of [8, 32, 40, 64, 72, 512, 520, 16_376, 16_384, 32_768, 32_776]) {
      const type = ctx.shared.pick(TYPES), op = ctx.shared.pick(["sum", "min", "max"]);
      const length = ctx.lengthUpTo(type, bytes), root = ctx.shared.pick(ranks);
      const all = ranks.map((owner) => sample(type, length, [owner], op, true));
      const block = Math.floor(length / size),
        own = (part) => part.subarray(rank * block).subarray(0, block);
      const calls = [
        ["allreduce", all[rank], [op], fold(op, all)],
        ["allgather", all[rank], [], concat(all)],
        ["alltoall", all[rank].subarray(0, block * size), [], concat(all.map(own))],
        ["bcast", all[rank], [], all[root]],
      ];
      for (const [name, input, between, expected] of calls) {
        for (const parity of [0, 1]) {
          using memory = Memory.alloc(type, input.length).copyFrom(input);
          const data = rank % 2 === parity ? memory : input.slice();
          const options = name === "bcast" ? { root } : { into: blank(type, expected.length) };
          await labelled({ name, type: type.name, length, op, parity }, () => {
            expectElements(comm[name](data, ...between, options), expected);
          });
        }
      }
    }
  },

  "a barrier holds every rank until the last has come"(ctx: Context) {
    const { comm, rank, size } = ctx;
    for (const late of new Set([0, size >> 1, size - 1])) {
      for (const barrier of [() => comm.barrier(), () => comm.ibarrier().wait()]) {
        if (rank === late) {
          pause(5);
          expectEqual(comm.iprobe({ tag: 1 }), undefined, "a rank has left the barrier early");
        }
        expectEqual(barrier(), undefined);
        comm.send(ctx.ints(), late, { tag: 1 });
        if (rank === late) { for (const _ of ctx.ranks) comm.recv(ctx.ints(), { tag: 1 }); }
      }
    }
  },

  "small collectives back to back do not see each other's data"(ctx: Context) {
    const { comm, rank, size } = ctx;
    const [input, output] = [ctx.target(Int32Array, 1), ctx.target(Int32Array, 1)];
    // Rooted calls let some ranks run far ahead of the others.
    for (const step of range(ctx.byDepth(60, 600, 6000))) {
      const root = Math.floor(step / 40) % size;
      if (step % 97 === rank) pause(1);
      input.overwrite(Int32Array.of(step + rank));
      const total = Int32Array.of(step * size + size * (size - 1) / 2);
      if (step % 120 < 40) {
        expectElements(comm.bcast(input.data, { root }), Int32Array.of(step + root));
      } else if (step % 120 < 80) {
        comm.reduce(input.data, "sum", { root, into: rank === root ? output.data : undefined });
        if (rank === root) output.expect(total);
      } else {
        expectElements(comm.allreduce(input.data, "sum", { into: output.data }), total);
      }
    }
  },

  "a rank may overwrite its buffers as soon as a collective returns"(ctx: Context) {
    const { comm, rank, size } = ctx;
    for (const bytes of ctx.byDepth([70_000], [2000, 70_000, 600_000], [2000, 70_000, 4e6])) {
      const length = ctx.lengthUpTo(Int32Array, bytes);
      const [input, output] = [ctx.target(Int32Array, length), ctx.target(Int32Array, length)];
      const filled = (value: number) => new Int32Array(length).fill(value);
      for (const step of range(6)) {
        input.overwrite(filled(step + rank));
        comm.allreduce(input.data, "max", { into: output.data });
        input.overwrite(filled(step + rank + 1000));
        output.expect(filled(step + size - 1));
        comm.bcast(input.data, { root: step % size });
        if (rank !== step % size) input.expect(filled(step + step % size + 1000));
      }
    }
  },

  async "many nonblocking collectives are under way at once, and end in any order"(ctx: Context) {
    const calls = range(ctx.byDepth(20, 70, 300)).map(() => {
      const call = planCall(ctx, ctx.comm, { nonblocking: true });
      return { call, ...startCall(ctx, ctx.comm, call) };
    });
    expectEqual(ctx.comm.allreduce(1, "sum"), ctx.size);
    for (const { call, outcome, verify } of ctx.own.shuffled(calls)) {
      expect(outcome instanceof MpiRequest, `i${call.name} returned no request`);
      await labelled(call, () => verify(outcome.wait()));
    }
  },

  async "any other overlap gives the right result, or a RangeError first"(ctx: Context) {
    for (const bytes of [16, 1000, 400_000]) {
      const length = Math.ceil(ctx.lengthUpTo(Int32Array, bytes) / ctx.size + 2) * ctx.size;
      const inputOf = (rank: number) => sample(Int32Array, length, [rank]);
      for (const [name, expected, call] of overlaps(ctx, length, inputOf)) {
        for (const [dataStart, intoStart] of [[0, 1], [1, 0], [0, 0]]) {
          // With equal starts, rank 0 alone would have its own slot.
          if (dataStart === intoStart && name === "allgather") continue;
          const initial = blank(Int32Array, Math.max(length, expected.length) + 1);
          initial.set(inputOf(ctx.rank), dataStart);
          const whole = ctx.buffer(initial);
          await labelled({ name, length, dataStart, intoStart }, () => {
            try {
              const into = whole.data.subarray(intoStart, intoStart + expected.length);
              call(whole.data.subarray(dataStart, dataStart + length), into);
            } catch (error) {
              if (error instanceof RangeError) return whole.expect();
              throw error;
            }
            whole.expect(expected, "the shared buffer", intoStart);
          });
        }
        ctx.release();
      }
    }
  },
};
