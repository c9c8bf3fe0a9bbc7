// A nearest-neighbour search served over HTTP by a pool of warm ranks. Each request is a task, so
// as many are searched at once as there are ranks. The table is in a SharedArrayBuffer, so there is
// one copy of it however many ranks search it.
//
//   deno run -A examples/pool_server.ts [PORT] [RANKS]
//   curl 'http://127.0.0.1:8000/nearest?point=0.1,0.2,0.3,0.4,0.5,0.6,0.7,0.8'
//   curl http://127.0.0.1:8000/stats
import { type Communicator, MpiError, Pool } from "../mod.ts";

const ROWS = 2_000_000;
const COLUMNS = 8;
/** Beyond this many waiting requests, a client is told to come back later. */
const MAX_QUEUE = 64;
const TIMEOUT_MS = 30_000;

/** Stands in for data that a real server would load: 64 MB of points spread over the unit cube. */
export function makeTable(): Float32Array {
  const points = new Float32Array(new SharedArrayBuffer(ROWS * COLUMNS * 4));
  for (let i = 0, state = 1; i < points.length; i++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0;
    points[i] = (state >>> 0) / 2 ** 32;
  }
  return points;
}

/** The table comes with each task, uncopied, so a rank that has been replaced needs no setting up. */
export function nearest(table: Float32Array, point: number[]) {
  let best = { row: 0, distance: Infinity };
  for (let row = 0; row < ROWS; row++) {
    let square = 0;
    for (let i = 0; i < COLUMNS; i++) square += (table[row * COLUMNS + i]! - point[i]!) ** 2;
    const distance = Math.sqrt(square);
    if (distance < best.distance) best = { row, distance };
  }
  return best;
}

async function serve(port = 8000, ranks?: number): Promise<void> {
  await using pool = await Pool.start<typeof import("./pool_server.ts")>(import.meta.url, {
    ranks,
    maxQueue: MAX_QUEUE,
  });
  const table = makeTable();

  const server = Deno.serve({ hostname: "127.0.0.1", port }, async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname === "/stats") return Response.json(pool.stats());
    if (pathname !== "/nearest") return new Response("Ask for /nearest\n", { status: 404 });
    const fields = searchParams.get("point")?.split(",") ?? [];
    const point = fields.map((field) => field.trim() ? Number(field) : NaN);
    if (point.length !== COLUMNS || !point.every((value) => Number.isFinite(Math.fround(value)))) {
      return new Response(`Pass ?point= with ${COLUMNS} numbers and commas\n`, { status: 400 });
    }
    try {
      return Response.json(await pool.submit("nearest", [table, point], { timeout: TIMEOUT_MS }));
    } catch (error) {
      if (!(error instanceof MpiError && error.code === "QUEUE_FULL")) throw error;
      return new Response("Too busy\n", { status: 503, headers: { "retry-after": "1" } });
    }
  });
  Deno.addSignalListener("SIGINT", () => server.shutdown());
  await server.finished;
}

/** Under the command one rank serves, and its pool has as many ranks as the job. */
export default async function main(comm: Communicator, port?: string) {
  if (comm.rank === 0) await serve(port ? Number(port) : undefined, comm.size);
}

if (import.meta.main) {
  const [port, ranks] = Deno.args.map(Number);
  await serve(port, ranks);
}
