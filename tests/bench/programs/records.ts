// The jobs of the "records" section, each timed from its first call: `records.ts JOB:HOW`. HOW is a
// number of ranks, "serial" for the plain loop, or a variant that runs on two. Each checks its answer.
import { type Communicator, launch } from "../../../mod.ts";
import { hash, shareOf, startClock } from "./whole/harness.ts";

/** Makes a job's input, and returns the work to time, which returns whether it came out right. */
type Job = (comm: Communicator, how: string) => () => () => boolean;

/** A cell that ends in ":trial" is for tests, and is this many times smaller. */
const SCALE = Deno.args[0]?.endsWith(":trial") ? 100 : 1;
const ROWS = 3_000_000 / SCALE, CUSTOMERS = 300_000 / SCALE, KEYS = 10_000 / SCALE;
const PARTICLES = 200_000 / SCALE, STEPS = 200;

const uniform = (seed: number) => hash(seed) / 2 ** 31;

function column<A extends Float64Array | Int32Array>(
  type: new (length: number) => A,
  [first, end]: [number, number],
  valueOf: (index: number) => number,
  room = end - first,
): A {
  const array = new type(room);
  for (let i = first; i < end; i++) array[i - first] = valueOf(i);
  return array;
}

type Particles = Record<"x" | "y" | "vx" | "vy", Float64Array> & { id: Int32Array };

/** One step in a softened pull towards the origin. Ranks own strips of a wide box around it. */
function move({ x, y, vx, vy }: Particles, count: number, owners?: Uint8Array, strips = 1): void {
  for (let i = 0; i < count; i++) {
    const oldX = x[i]!, oldY = y[i]!, square = oldX * oldX + oldY * oldY + 0.1;
    const pull = 0.005 / (square * Math.sqrt(square));
    const newX = x[i] = oldX + 0.005 * (vx[i]! -= pull * oldX);
    y[i] = oldY + 0.005 * (vy[i]! -= pull * oldY);
    if (owners) owners[i] = (newX / 128 + 0.5) * strips;
  }
}

const particles: Job = (comm, how) => {
  const share = shareOf(comm, PARTICLES),
    random = (field: number) =>
      column(Float64Array, share, (i) => uniform(4 * i + field) - 0.5, PARTICLES);
  const id = column(Int32Array, share, (i) => i, PARTICLES), owners = new Uint8Array(PARTICLES);
  const into = { x: random(0), y: random(1), vx: random(2), vy: random(3), id };
  let count = share[1] - share[0];
  const entries = Object.entries(into).map(([name, all]) => [name, all.subarray(0, count)]);
  let own = Object.fromEntries(entries) as typeof into;
  return () => {
    for (let step = 0; step < STEPS; step++) {
      move(own, count, how === "serial" ? undefined : owners, comm.size);
      if (how === "serial") continue;
      own = comm.exchange(own, owners.subarray(0, count), { into }).data;
      count = own.id.length;
    }
    return () => comm.exactSum(Float64Array.from(own.id)) === PARTICLES * (PARTICLES - 1) / 2;
  };
};

const sort: Job = (comm, how) => {
  const rows = how === "tenfold" ? 10 * ROWS : ROWS;
  const share: [number, number] = how === "lopsided"
    ? [0, comm.rank ? 0 : rows]
    : shareOf(comm, rows);
  const keyOf = how === "equal" ? () => 1 : uniform;
  const key = column(Float64Array, share, keyOf), id = column(Int32Array, share, (i) => i);
  const plainSort = () => {
    const order = id.slice().sort((a, b) => key[a]! - key[b]!);
    return { key: column(Float64Array, share, (i) => key[order[i]!]!), id: order };
  };
  return () => {
    const sorted = how === "serial" ? plainSort() : comm.sort({ key, id }, "key");
    const isRight = (value: number, i: number) =>
      value === keyOf(sorted.id[i]!) && !(value < sorted.key[i - 1]!);
    return () => comm.allreduce(sorted.id.length, "sum") === rows && sorted.key.every(isRight);
  };
};

const totals: Job = (comm, how) => {
  const [first, end] = shareOf(comm, ROWS);
  const names = Array.from({ length: KEYS }, (_, i) => `product ${i}`);
  const sales = Array.from({ length: end - first }, (_, i): [string, number] => [
    names[hash(first + i) % KEYS]!,
    3,
  ]);
  const plainTotals = () => {
    const sums = new Map<string, number>();
    for (const [name, amount] of sales) sums.set(name, (sums.get(name) ?? 0) + amount);
    return sums;
  };
  return () => {
    const sums = how === "serial" ? plainTotals() : comm.objects.reduceBy(sales, (a, b) => a + b);
    return () => comm.allreduce(sums.values().reduce((a, b) => a + b, 0), "sum") === 3 * ROWS;
  };
};

/** Looks up each order's customer. Their ids are sparse, so no array can be indexed by them. */
const join: Job = (comm, how) => {
  const idOf = (customer: number) => customer * 2654435761 % 2 ** 30;
  const [someCustomers, someOrders] = [shareOf(comm, CUSTOMERS), shareOf(comm, ROWS)];
  const customers = {
    id: column(Int32Array, someCustomers, idOf),
    rate: column(Float64Array, someCustomers, (i) => idOf(i) % 7),
  };
  const orders = {
    id: column(Int32Array, someOrders, (i) => idOf(hash(i) % CUSTOMERS)),
    amount: column(Float64Array, someOrders, (i) => i % 100),
  };
  const toOwners = <C extends { id: Int32Array }>(table: C) => {
    if (how === "serial") return table;
    const { id } = table, { size } = comm, owners = new Uint8Array(id.length);
    for (let i = 0; i < id.length; i++) owners[i] = id[i]! % size;
    return comm.exchange(table, owners).data;
  };
  return () => {
    const known = toOwners(customers), { id, amount } = toOwners(orders);
    const rowOf = new Map<number, number>(), price = new Float64Array(id.length);
    known.id.forEach((customer, row) => rowOf.set(customer, row));
    for (let i = 0; i < id.length; i++) price[i] = amount[i]! * known.rate[rowOf.get(id[i]!)!]!;
    return () =>
      comm.exactSum(price) === comm.exactSum(orders.amount.map((n, i) => orders.id[i]! % 7 * n));
  };
};

/** A hundred tensors of 64 to 1,024 elements, summed in place 2,000 times. */
const bundle: Job = (comm, how) => {
  const tensors = Array.from({ length: 100 }, (_, i) => new Float32Array(64 << i % 5));
  const flat = [new Float32Array(tensors.reduce((total, { length }) => total + length, 0))];
  (how === "flat" ? flat : tensors)[0]![0] = 1 + comm.rank;
  return () => {
    for (let call = 0; call < 2000 / SCALE; call++) {
      if (how === "flat") comm.allreduce(flat[0]!, "sum", { into: flat[0]! });
      else comm.allreduce(tensors, "sum", { into: tensors });
    }
    return () => (how === "flat" ? flat : tensors)[0]![0]! >= 3;
  };
};

const alltoall: Job = (comm, how) => {
  const lists = [0, 1].map(() =>
    Array.from({ length: 50_000 / SCALE }, (_, id) => (
      {
        id,
        name: `customer ${hash(id)}`,
        city: `city ${id % 50}`,
        amount: uniform(id),
        paid: id % 3 > 0,
      }
    ))
  );
  return () => {
    const got = how === "json"
      ? comm.objects.alltoall(lists.map((list) => JSON.stringify(list))).map((text) =>
        JSON.parse(text)
      )
      : comm.objects.alltoall(lists);
    return () => JSON.stringify(got) === JSON.stringify(lists);
  };
};

const JOBS: Record<string, Job> = { particles, sort, totals, join, bundle, alltoall };

function peakMebibytes(): number {
  return Number(/VmHWM:\s*(\d+)/.exec(Deno.readTextFileSync("/proc/self/status"))![1]) / 1024;
}

/** A cell that ends in ":MiB" gives the growth of the process's peak memory, and not the time. */
export default function main(comm: Communicator, cell: string): void {
  const [job = "", how = "", unit] = cell.split(":"), work = JOBS[job]!(comm, how);
  comm.barrier();
  const before = unit === "MiB" ? peakMebibytes() : 0, start = startClock(comm), check = work();
  const ms = comm.allreduce(performance.now() - start, "max");
  const figure = unit === "MiB" ? peakMebibytes() - before : ms * 1e3;
  if (!comm.allreduce(check(), "land")) throw new Error(`Wrong result: ${cell}`);
  if (comm.rank === 0) console.log(cell, `${figure}`);
}

if (import.meta.main) {
  const [cell = ""] = Deno.args;
  await launch(import.meta.url, { ranks: /:(serial|1)$/.test(cell) ? 1 : 2, args: [cell] });
}
