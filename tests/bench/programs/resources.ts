// `resources.ts CHECK`: measures one use of resources on two ranks, and prints "NAME VALUE" lines.
// Each check needs a process of its own, since memory and processor time are counted per process.
import process from "node:process";
import { type Communicator, launch, MpiRequest, Region } from "../../../mod.ts";
import { median } from "../statistics.ts";
import { measure, pause } from "./timing.ts";

const MIB = 2 ** 20;

/** Reads a figure of the whole process while the other rank does nothing. */
function together(comm: Communicator, read: () => number): number {
  comm.barrier();
  const figure = read();
  comm.barrier();
  return figure;
}

const residentMib = () => Deno.memoryUsage().rss / MIB;
const peakMib = () => process.resourceUsage().maxRSS / 1024;

/** The percentage of a core that the process uses while one rank sleeps and the other waits. */
function idle(comm: Communicator) {
  // Start-up work, such as compiling, ends first.
  pause(300);
  comm.barrier();
  const [start, before] = [performance.now(), process.cpuUsage()];
  if (comm.rank === 0) comm.recv(Uint8Array, { source: 1 });
  else {
    pause(2000);
    comm.send(new Uint8Array(1), 0);
  }
  const { user, system } = process.cpuUsage(before);
  return { idle: 100 * (user + system) / 1e3 / (performance.now() - start) };
}

/** How far, per rank, the peak of memory rises above the buffers in an allreduce of 1 GiB. */
function gibibyte(comm: Communicator) {
  const input = new Float32Array(2 ** 28).fill(comm.rank + 1);
  const into = new Float32Array(input.length).fill(-1);
  const before = together(comm, residentMib);
  comm.allreduce(input, "sum", { into });
  const peak = together(comm, peakMib);
  for (let i = 0; i < into.length; i++) if (into[i] !== 3) throw new Error("Wrong result");
  return { gibibyte: Math.max(0, peak - before) / comm.size };
}

/** The same for a Region of 1 GiB, with runs of 60 B, in a message and then in an allreduce. */
function gibibyteRegion(comm: Communicator) {
  const rows = Math.ceil(2 ** 28 / 15), base = new Float32Array(16 * rows).fill(comm.rank + 1);
  const region = Region.strided(base, { count: [rows, 15], strides: [16, 1] });
  const before = together(comm, residentMib);
  if (comm.rank === 0) comm.isend(region, 1).wait();
  else comm.recv(region);
  comm.allreduce(region, "sum", { into: region });
  const peak = together(comm, peakMib);
  for (let i = 0; i < base.length; i++) {
    if (base[i] !== (i % 16 < 15 ? 2 : comm.rank + 1)) throw new Error("Wrong result");
  }
  return { "gibibyte-region": Math.max(0, peak - before) / comm.size };
}

/**
 * The growth per rank over a million calls, after others have let V8 size its heap. It is that of
 * the peak, since the present size swings by 25 MiB between collections.
 */
function flat(comm: Communicator) {
  const peer = comm.rank ^ 1;
  const [data, into] = [new Float32Array(64), new Float32Array(64)];
  const mix = [
    () => comm.allreduce(data, "sum", { into }),
    () => comm.allreduce(1, "max"),
    () => comm.bcast(data),
    () => comm.barrier(),
    (tag: number) => comm.sendrecv(data, peer, into, { tag }),
    (tag: number) =>
      MpiRequest.waitAll([comm.irecv(into, { tag }), comm.isend(data, peer, { tag })]),
    () => comm.iallreduce(data, "sum", { into }).wait(),
    (call: number) => comm.objects.allgather({ call }),
  ];
  let call = 0;
  const peakAfter = (calls: number) => {
    for (; calls > 0; calls--, call++) mix[call % mix.length]!(call);
    return together(comm, peakMib);
  };
  const before = peakAfter(400_000);
  return { flat: (peakAfter(1e6) - before) / comm.size };
}

/** A round trip's microseconds with few and with many messages waiting, each under its own tag. */
function matching(comm: Communicator) {
  const peer = comm.rank ^ 1;
  const data = new Int32Array(1);
  const roundTrip = (call: number) => {
    if (comm.rank === 0) comm.send(data, peer);
    comm.recv(data, call % 2 ? { source: peer, tag: 0 } : { tag: 0 });
    if (comm.rank === 1) comm.send(data, peer);
  };
  const withPending = (pending: number) => {
    for (let tag = 1; tag <= pending; tag++) comm.send(data.fill(tag), peer, { tag });
    measure(comm, roundTrip, 10);
    const microseconds = measure(comm, roundTrip, 10);
    for (let tag = 1; tag <= pending; tag++) {
      if (comm.recv(data, { source: peer, tag }).data[0] !== tag) throw new Error("Wrong result");
    }
    return microseconds;
  };
  // The first floods make V8 compile the matching code again, so two rounds are not counted.
  const rounds = Array.from({ length: 7 }, () => [withPending(100), withPending(100_000)] as const)
    .slice(2);
  return { few: median(rounds.map(([few]) => few)), many: median(rounds.map(([, many]) => many)) };
}

const CHECKS = { idle, gibibyte, "gibibyte-region": gibibyteRegion, flat, matching };

export default function main(comm: Communicator, check: keyof typeof CHECKS) {
  const figures = CHECKS[check](comm);
  if (comm.rank === 0) {
    for (const figure of Object.entries(figures)) {
      console.log(figure.join(" "));
    }
  }
}

if (import.meta.main) await launch(import.meta.url, { ranks: 2, args: Deno.args });
