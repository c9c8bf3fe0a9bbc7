// Lets the copies by address reach scattered elements too. A rank advertises those by a description
// in the heap. Whoever reads it gives them a range of addresses that no memory has, and so can go on
// adding offsets as for any other buffer.

import * as libc from "../../../ffi/libc.ts";
import * as buffers from "../../core/buffers.ts";
import { DENSE } from "../../core/cursor.ts";
import type { TypedArray } from "../../core/element_types.ts";
import type { Layout, Level } from "../../core/layout.ts";
import { copyLaidOut, Lanes } from "../../core/strided_copy.ts";
import { allocBlock, FOR_PROTOCOL, freeBlock } from "../../runtime/blocks.ts";
import { heap } from "../../runtime/heap.ts";
import * as job from "../../runtime/job.ts";
import { onReset, setup } from "../../runtime/rank_state.ts";
import { heapLanes, type Scattered } from "../../runtime/scattered.ts";

const { addressOf } = libc;
const { onHost } = buffers;
const { copyAcross, throwIfStopped } = job;
const { doubles } = heap;

/** A description is these doubles, then a count and a stride for each of at most 53 levels. */
const ADDRESS = 0, END = 1, BASE = 2, RUN_BYTES = 3, PLACES = 4, DEPTH = 5, LEVELS = 6;
const DESCRIPTION_BYTES = 1024;

/** Real addresses are below this one. Above it there is room for 2048 ranges of 2 TiB. */
const MAPPED = 2 ** 52, RANGE_BYTES = 2 ** 41;
/** A stopped job is noticed after this many bytes. */
const PIECE_BYTES = 2 ** 24;

interface Place {
  readonly lanes: Lanes;
  readonly layout: Layout;
}

const mapped: Place[] = [];
onReset(unmapAll);

/** A buffer's address, or a negative number that stands for it until `retract`. */
export function advertise(buffer: TypedArray | Scattered): number {
  return onHost(buffer) ? addressOf(buffer) : -describe(buffer as Scattered);
}

function describe({ lanes: { bytes }, layout: { base, runBytes, levels } }: Scattered): number {
  const block = allocBlock(DESCRIPTION_BYTES, FOR_PROTOCOL), at = block >> 3;
  const places = levels[0]?.places;
  doubles[at + ADDRESS] = addressOf(bytes);
  doubles[at + END] = bytes.length;
  doubles[at + BASE] = base;
  doubles[at + RUN_BYTES] = runBytes;
  doubles[at + PLACES] = places ? addressOf(places) : 0;
  doubles[at + DEPTH] = levels.length;
  for (let depth = 0; depth < levels.length; depth++) {
    doubles[at + LEVELS + 2 * depth] = levels[depth]!.count;
    doubles[at + LEVELS + 2 * depth + 1] = levels[depth]!.stride;
  }
  return block;
}

/** For when no rank will use what `advertise` returned. */
export function retract(advertised: number): void {
  if (advertised < 0) freeBlock(-advertised | 0, DESCRIPTION_BYTES, setup.thread);
}

/** An address for `copyMapped`, until `unmapAll`. It reads none of the other rank's own memory. */
export function mapAdvertised(advertised: number): number {
  return advertised >= 0 ? advertised : map(described(-advertised >> 3));
}

/** The same for a buffer of this rank's. */
export function mapOwn(buffer: TypedArray | Scattered): number {
  return onHost(buffer) ? addressOf(buffer) : map(buffer as Scattered);
}

export function unmapAll(): void {
  if (mapped.length > 0) mapped.length = 0;
}

function map(place: Place): number {
  return MAPPED + (mapped.push(place) - 1) * RANGE_BYTES;
}

/** As a small integer if it is one, or every layout's fields would become doubles. */
function integerAt(index: number): number {
  const value = doubles[index]!;
  return (value | 0) === value ? value | 0 : value;
}

function described(at: number): Place {
  const runBytes = integerAt(at + RUN_BYTES), listed = doubles[at + PLACES]!, levels: Level[] = [];
  for (let depth = 0, bytes = runBytes; depth < doubles[at + DEPTH]!; depth++) {
    const count = integerAt(at + LEVELS + 2 * depth),
      stride = integerAt(at + LEVELS + 2 * depth + 1);
    const places = listed === 0
      ? undefined
      : new Float64Array(lanesAt(listed, 8 * count).bytes.buffer, 0, count);
    levels.push({ count, stride, bytes, places });
    bytes *= count;
  }
  const layout = { base: integerAt(at + BASE), runBytes, levels };
  return { lanes: lanesAt(doubles[at + ADDRESS]!, doubles[at + END]!), layout };
}

/** A view of an address takes 1 µs to make, and keeps nothing alive, so the latest are kept. */
const views = new Map<number, Lanes>();
const KEPT_VIEWS = 256;

function lanesAt(address: number, bytes: number): Lanes {
  let lanes = views.get(address);
  if (lanes !== undefined && lanes.bytes.length >= bytes) return lanes;
  if (views.size === KEPT_VIEWS) views.clear();
  const pointer = Deno.UnsafePointer.create(BigInt(address))!;
  lanes = new Lanes(new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, bytes)));
  views.set(address, lanes);
  return lanes;
}

function placeOf(address: number, bytes: number): [Place, position: number] {
  if (address >= MAPPED) {
    const index = Math.floor((address - MAPPED) / RANGE_BYTES);
    return [mapped[index]!, address - MAPPED - index * RANGE_BYTES];
  }
  const offset = address - heap.address;
  return offset >= 0 && offset < heapLanes.bytes.length
    ? [{ lanes: heapLanes, layout: DENSE }, offset]
    : [{ lanes: lanesAt(address, bytes), layout: DENSE }, 0];
}

/** `copyAcross`, for addresses of which either may be mapped. */
export function copyMapped(to: number, from: number, bytes: number): void {
  if (to < MAPPED && from < MAPPED) copyAcross(to, from, bytes);
  else if (bytes > 0) copyScattered(to, from, bytes);
}

function copyScattered(to: number, from: number, bytes: number): void {
  const [target, t] = placeOf(to, bytes), [source, s] = placeOf(from, bytes);
  // A receive's target may have been transferred, which its request reports.
  if (target.lanes.bytes.length === 0) return;
  for (let done = 0; done < bytes; done += PIECE_BYTES) {
    const piece = Math.min(PIECE_BYTES, bytes - done);
    copyLaidOut(
      target.lanes,
      target.layout,
      t + done,
      source.lanes,
      source.layout,
      s + done,
      piece,
    );
    throwIfStopped();
  }
}
