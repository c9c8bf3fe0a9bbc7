// A nearest-neighbour search served over HTTP by a pool of warm ranks. The table is in a
// SharedArrayBuffer, so there is one copy of it however many ranks search it.
//
//   deno run -A examples/pool_server.ts [PORT] [RANKS]
//   curl 'http://127.0.0.1:8000/nearest?point=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8'
import { type Communicator, Pool } from "../mod.ts";

const ROWS = 2_000_000;
const COLUMNS = 8;

/** Stands in for data that a real server would load: 64 MB of points spread over the unit cube. */
export function makeTable(): Float32Array {
  const points = new Float32Array(new SharedArrayBuffer(ROWS * COLUMNS * 4));
  for (let i = 0, state = 1; i < points.length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    points[i] = (state >>> 0) / 2 ** 32;
  }
  return points;
}

// Each rank has its own instance of this module, and keeps it from call to call.
let table: Float32Array;

export function attach(_comm: Communicator, shared: Float32Array): void {
  table = shared;
}

/** Each rank searches its own rows, and rank 0 gets the best of their answers. */
export function nearest(comm: Communicator, point: number[]) {
  const firstOf = (rank: number) => Math.floor(ROWS * rank / comm.size);
  let best = { row: 0, distance: Infinity };
  for (let row = firstOf(comm.rank), end = firstOf(comm.rank + 1); row < end; row++) {
    let square = 0;
    for (let i = 0; i < COLUMNS; i++) square += (table[row * COLUMNS + i]! - point[i]!) ** 2;
    const distance = Math.sqrt(square);
    if (distance < best.distance) best = { row, distance };
  }
  return comm.objects.reduce(best, (left, right) => right.distance < left.distance ? right : left);
}

if (import.meta.main) {
  const [port = 8000, ranks] = Deno.args.map(Number);
  await using pool = await Pool.start<typeof import("./pool_server.ts")>(import.meta.url, {
    ranks,
  });
  await pool.run("attach", [makeTable()]);

  const server = Deno.serve({ hostname: "127.0.0.1", port }, async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname !== "/nearest") return new Response("Ask for /nearest\n", { status: 404 });
    const fields = searchParams.get("point")?.split(",") ?? [];
    const point = fields.map((field) => field.trim() ? Number(field) : NaN);
    if (point.length !== COLUMNS || !point.every((value) => Number.isFinite(Math.fround(value)))) {
      return new Response(`Pass ?point= with ${COLUMNS} numbers and commas\n`, { status: 400 });
    }
    const [answer] = await pool.run("nearest", [point]);
    return Response.json(answer);
  });
  Deno.addSignalListener("SIGINT", () => server.shutdown());
  await server.finished;
}
