// Heat diffusion on a plate with cold edges, three heaters and a cooling pipe. Each rank holds one
// tile. All ranks checkpoint to one .npy file, from which a later run goes on at any rank count.
// SIGTERM or Ctrl-C makes it write a checkpoint and stop.
//
//   deno run -A examples/heat.ts [--ranks N] [--size 256] [--steps 6000] [--every 1000]
//                                [--checkpoint heat.npy] [--image heat.png]
import { Buffer } from "node:buffer";
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { parseArgs } from "node:util";
import { crc32, deflateSync } from "node:zlib";
import { type Communicator, type Grid, type Halo, launch, Region, type Subarray } from "../mod.ts";

export interface Settings {
  /** Cells on a side. */
  size: number;
  /** The step to stop at, counting those in the checkpoint. */
  steps: number;
  /** Steps between checkpoints. */
  every: number;
  checkpoint: string;
  image: string;
}

/** Diffusivity times the time step, over the cell's area. The scheme is stable up to 0.25. */
const RATE = 0.24;
/** Held at a fixed temperature. Places and radii are shares of the plate's side. */
const DISCS = [
  { row: 0.32, column: 0.3, radius: 0.09, temperature: 1 },
  { row: 0.4, column: 0.72, radius: 0.05, temperature: 0.8 },
  { row: 0.74, column: 0.56, radius: 0.07, temperature: 0.9 },
  { row: 0.52, column: 0.48, radius: 0.025, temperature: 0 },
];

/** This rank's cells, row-major, inside a halo one cell wide. */
class Tile implements Disposable {
  readonly block: Subarray;
  /** It leaves alone what is past the plate's edge, so that stays at zero. */
  readonly #halo: Halo;
  readonly #rows: number;
  readonly #columns: number;
  readonly #held = new Map<number, number>();
  #cells: Float64Array;
  #next: Float64Array;

  constructor(grid: Grid, size: number) {
    const { start, count } = this.block = grid.block([size, size]);
    [this.#rows, this.#columns] = count as [number, number];
    this.#halo = grid.halo({ shape: count.map((cells) => cells + 2) });
    this.#cells = new Float64Array(this.#index(this.#rows + 1, -1));
    for (let row = 0; row < this.#rows; row++) {
      for (let column = 0; column < this.#columns; column++) {
        const y = (start[0]! + row + 0.5) / size, x = (start[1]! + column + 0.5) / size;
        const disc = DISCS.find((d) => (y - d.row) ** 2 + (x - d.column) ** 2 < d.radius ** 2);
        if (disc) this.#held.set(this.#index(row, column), disc.temperature);
      }
    }
    this.#next = this.#cells.slice();
    this.#holdDiscs();
  }

  /** The cells without the halo, as the file has them. */
  get values(): Region<Float64Array> {
    const { count } = this.block, shape = count.map((cells) => cells + 2);
    return Region.subarray(this.#cells, { shape, start: [1, 1], count });
  }

  step(): void {
    this.#halo.exchange(this.#cells);
    const [cells, next, stride] = [this.#cells, this.#next, this.#columns + 2];
    for (let row = 0; row < this.#rows; row++) {
      for (let i = this.#index(row, 0), end = i + this.#columns; i < end; i++) {
        const around = cells[i - stride]! + cells[i + stride]! + cells[i - 1]! + cells[i + 1]!;
        next[i] = cells[i]! + RATE * (around - 4 * cells[i]!);
      }
    }
    [this.#cells, this.#next] = [next, cells];
    this.#holdDiscs();
  }

  #index(row: number, column: number): number {
    return (row + 1) * (this.#columns + 2) + column + 1;
  }

  #holdDiscs(): void {
    this.#held.forEach((temperature, index) => this.#cells[index] = temperature);
  }

  [Symbol.dispose](): void {
    this.#halo[Symbol.dispose]();
  }
}

const HEADER_BYTES = 128;

/** Version 1.0 of NumPy's format. The header is a Python literal, so the step can be a comment. */
function npyHeader(size: number, step: number): Uint8Array {
  const literal = `{'descr': '<f8', 'fortran_order': False, 'shape': (${size}, ${size})}`;
  const text = `\x93NUMPY\x01\x00${
    String.fromCharCode(HEADER_BYTES - 10, 0)
  }${literal} # step ${step}`;
  return Uint8Array.from(text.padEnd(HEADER_BYTES - 1) + "\n", (letter) => letter.charCodeAt(0));
}

/** Writes a new file and then renames it, so a crash at any moment leaves one whole checkpoint. */
function save(comm: Communicator, tile: Tile, step: number, { checkpoint, size }: Settings): void {
  const partial = `${checkpoint}.partial`;
  using file = comm.openFile(partial, { write: true, create: true, truncate: true });
  if (comm.rank === 0) file.writeAt(0, npyHeader(size, step));
  file.setView({ type: Float64Array, offset: HEADER_BYTES, subarray: tile.block });
  file.writeAtAll(0, tile.values);
  file.sync();
  file.close();
  if (comm.rank !== 0) return;
  Deno.renameSync(partial, checkpoint);
  if (Deno.build.os === "windows") return;
  using directory = Deno.openSync(dirname(checkpoint));
  directory.syncSync();
}

/** Fills the tile from the checkpoint, and returns the step that it was taken at. */
function restore(comm: Communicator, tile: Tile, { checkpoint, size }: Settings): number {
  using file = comm.openFile(checkpoint);
  const header = new Uint8Array(HEADER_BYTES);
  file.readAtAll(0, header);
  const step = Number(/# step (\d+)/.exec(String.fromCharCode(...header))?.[1]);
  if (
    header.join() !== npyHeader(size, step).join() || file.size() !== HEADER_BYTES + 8 * size ** 2
  ) {
    throw new RangeError(
      `Cannot restart from ${checkpoint}: it is not a whole checkpoint of ${size} by ${size} ` +
        "cells; pass its --size, or another --checkpoint",
    );
  }
  file.setView({ type: Float64Array, offset: HEADER_BYTES, subarray: tile.block });
  file.readAtAll(0, tile.values);
  return step;
}

function pngChunk(name: string, data: ArrayLike<number>): Uint8Array {
  const chunk = new Uint8Array(data.length + 12);
  const view = new DataView(chunk.buffer);
  view.setUint32(0, data.length);
  chunk.set(new TextEncoder().encode(name), 4);
  chunk.set(data, 8);
  view.setUint32(data.length + 8, crc32(chunk.subarray(4, -4)));
  return chunk;
}

/** Draws temperatures from 0 to 1 in bands, from black through red and yellow to white. */
function writePng(path: string, field: Float64Array, size: number): void {
  const BANDS = 24;
  const palette = Array.from({ length: BANDS }, (_, band) => {
    const heat = band / (BANDS - 1);
    return [2.2 * heat, 1.8 * heat - 0.7, Math.max(0.2 - 0.3 * heat, 3.5 * heat - 2.6)];
  }).flat();
  // Each row starts with a zero, which stands for no filter.
  const pixels = new Uint8Array(size * (size + 1));
  field.forEach((value, i) => {
    pixels[i + Math.floor(i / size) + 1] = Math.min(BANDS - 1, value * BANDS);
  });
  const side = [24, 16, 8, 0].map((shift) => size >> shift & 255);
  const parts = [
    Uint8Array.of(0x89, 0x50, 0x4e, 0x47, 0x0d, 0x0a, 0x1a, 0x0a),
    pngChunk("IHDR", [...side, ...side, /* bits */ 8, /* with a palette */ 3, 0, 0, 0]),
    pngChunk("PLTE", Uint8ClampedArray.from(palette, (share) => 255 * share)),
    pngChunk("IDAT", deflateSync(pixels)),
    pngChunk("IEND", []),
  ];
  Deno.writeFileSync(path, Buffer.concat(parts));
}

/** The command passes its words in place of the settings. */
export default function main(comm: Communicator, given?: Settings | string): void {
  const settings = typeof given === "object" ? given : parseFlags();
  const { size, steps, every, checkpoint, image } = settings;
  const report = (line: string) => comm.rank === 0 && console.log(line);
  using grid = comm.cartesian([0, 0]);
  if (grid.dims.some((parts) => parts > size)) {
    throw new RangeError(
      `Cannot cut ${size} by ${size} cells into ${grid.dims.join(" by ")} tiles; use fewer ranks`,
    );
  }
  using tile = new Tile(grid, size);
  let step = 0;
  if (comm.objects.bcast(comm.rank === 0 && existsSync(checkpoint))) {
    step = restore(comm, tile, settings);
    report(`Restarted from ${checkpoint} at step ${step}`);
  }
  while (step < steps) {
    tile.step();
    const stopping = ++step < steps && comm.shouldStop();
    if (step % every !== 0 && step < steps && !stopping) continue;
    save(comm, tile, step, settings);
    report(`Saved step ${step} to ${checkpoint} from ${grid.dims.join(" by ")} tiles`);
    if (stopping) return void report(`Stopped at step ${step}; run again to go on`);
  }
  if (comm.rank !== 0) return;
  const field = new Float64Array(Deno.readFileSync(checkpoint).buffer, HEADER_BYTES);
  writePng(image, field, size);
  report(`Drew step ${step} in ${image}`);
}

function parseFlags(): Settings & { ranks: number | undefined } {
  const { values } = parseArgs({
    args: Deno.args,
    options: {
      ranks: { type: "string" },
      size: { type: "string", default: "256" },
      steps: { type: "string", default: "6000" },
      every: { type: "string", default: "1000" },
      checkpoint: { type: "string", default: "heat.npy" },
      image: { type: "string", default: "heat.png" },
    },
  });
  const count = (name: "ranks" | "size" | "steps" | "every") => {
    if (/^[1-9]\d*$/.test(values[name]!)) return Number(values[name]);
    throw new RangeError(`Cannot run with --${name} ${values[name]}; pass a positive integer`);
  };
  const ranks = values.ranks ? count("ranks") : undefined;
  return { ...values, ranks, size: count("size"), steps: count("steps"), every: count("every") };
}

if (import.meta.main) {
  const { ranks, ...settings } = parseFlags();
  const stop = new AbortController();
  Deno.addSignalListener("SIGINT", () => stop.abort("SIGINT"));
  if (Deno.build.os !== "windows") Deno.addSignalListener("SIGTERM", () => stop.abort("SIGTERM"));
  await launch(import.meta.url, { ranks, args: [settings], signal: stop.signal, grace: 30_000 });
}
