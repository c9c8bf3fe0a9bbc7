// A caller's buffer that is no plain host array, as the host arrays that a window's memory takes.

import { addressOf } from "../../../ffi/libc.ts";
import { type DeviceBuffer, onHost } from "../../core/buffers.ts";
import type { TypedArray } from "../../core/element_types.ts";
import type { Selection } from "../../memory/selection.ts";
import { Scattered } from "../../runtime/scattered.ts";
import type { Context } from "../context.ts";
import { Packing } from "../packing.ts";

/** The most that is staged at a time. */
const PIECE_BYTES = 2 ** 20;

/** Elements to move, and the calls that move them to or from the window. */
export interface Access {
  readonly action: string;
  readonly selection: Selection;
  /** Whether the caller's elements are written. */
  readonly fills: boolean;
  /** The window's elements, if they can be copied to or from as they lie. */
  readonly inWindow: TypedArray | undefined;
  /** The part that is reached, if this rank can index it. */
  readonly reached: TypedArray | undefined;
  /** Moves one host array, which stands for the elements from `start` on. */
  move(piece: TypedArray, start: number): void;
}

export function moveInPieces(team: Context, access: Access): void {
  const { action, selection, fills } = access;
  using packing = new Packing(team, action, true);
  const data = fills
    ? packing.target("into", selection, true)
    : packing.source("data", selection, true);
  const found = packing.open(data, selection.type);
  if (onHost(found)) access.move(found, 0);
  else moveOpaque(found, access);
  packing.deliver();
}

function moveOpaque(buffer: DeviceBuffer, { fills, inWindow, reached, move }: Access): void {
  const { type, length } = buffer;
  const copy = (piece: TypedArray, start: number) => {
    const at = start * type.bytes;
    if (buffer instanceof Scattered) fills ? buffer.copyFrom(piece, at) : buffer.copyTo(piece, at);
    else if (fills) buffer.write(at, addressOf(piece), piece.byteLength, false);
    else buffer.read(at, addressOf(piece), piece.byteLength);
  };
  // Elements of the window itself may be among those that the call changes, so they go at once.
  const isAliased = buffer.view !== undefined && buffer.view.buffer === reached?.buffer;
  if (inWindow && !isAliased) copy(inWindow, 0);
  else {
    const step = isAliased ? length : PIECE_BYTES / type.bytes;
    const room = new type.array(Math.min(step, length));
    for (let start = 0; start < length; start += step) {
      const piece = room.subarray(0, Math.min(step, length - start));
      if (fills) move(piece, start);
      copy(piece, start);
      if (!fills) move(piece, start);
    }
  }
  buffer.finish();
}
