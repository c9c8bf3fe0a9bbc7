// Room for a message of unknown length. Such a receive has to be posted like any other, or its
// sender would wait for ever while this rank is inside a blocking collective.

import {
  MAP_PRIVATE_ANONYMOUS_NORESERVE,
  PROT_READ_WRITE,
  viewAt,
} from "../../../../ffi/mpi/memory.ts";
import { MpiError } from "../../../core/errors.ts";
import { PAGE_BYTES } from "../datatypes.ts";
import { native } from "../library.ts";
import { TAKES_HUGE_RECEIVES } from "./network.ts";

/** Address space, which costs memory only where a message lands. */
export interface Reserve {
  readonly address: bigint;
  readonly bytes: number;
  readonly start: Uint8Array<ArrayBuffer>;
  readonly pointer: Deno.PointerValue;
}

const MOST_BYTES = TAKES_HUGE_RECEIVES ? 2 ** 38 : 2 ** 32 - PAGE_BYTES;
/** The nth reserve gets this over n, so that any number of them fit in the address space. */
const SHARED_BYTES = 2 ** 42;
/** A reserve that took no more than this keeps its pages, for the next receive. */
const KEPT_BYTES = 2 ** 16;
const KEPT_RESERVES = 16;

const idle: Reserve[] = [];
let mapped = 0;

function map(bytes: number): Reserve | undefined {
  const flags = MAP_PRIVATE_ANONYMOUS_NORESERVE;
  const address = native.mmap(null, BigInt(bytes), PROT_READ_WRITE, flags, -1, 0n);
  if (address === -1n) return undefined;
  mapped++;
  return { address, bytes, start: viewAt(address), pointer: Deno.UnsafePointer.create(address) };
}

/** Whether the system grants a reserve that no message outgrows, as it does unless it is limited. */
export function grantsFullReserve(): boolean {
  const reserve = TAKES_HUGE_RECEIVES ? map(MOST_BYTES) : undefined;
  if (reserve) unmap(reserve);
  return reserve !== undefined;
}

const lower = (bytes: number) => 2 ** (Math.ceil(Math.log2(bytes)) - 2);

export function takeReserve(): Reserve {
  if (idle.length > 0) return idle.pop()!;
  const share = 2 ** Math.floor(Math.log2(SHARED_BYTES / (mapped + 1)));
  for (let bytes = Math.min(share, MOST_BYTES); bytes >= KEPT_BYTES; bytes = lower(bytes)) {
    const reserve = map(bytes);
    if (reserve) return reserve;
  }
  throw new MpiError(
    "OUT_OF_MEMORY",
    `Cannot reserve address space for a message of unknown length: ${mapped} such receives are pending; receive into a buffer`,
  );
}

export function returnReserve(reserve: Reserve, usedBytes: number): void {
  const isFullSize = mapped * MOST_BYTES <= SHARED_BYTES;
  if (usedBytes <= KEPT_BYTES && idle.length < KEPT_RESERVES && isFullSize) idle.push(reserve);
  else unmap(reserve);
}

function unmap({ pointer, bytes }: Reserve): void {
  native.munmap(pointer, BigInt(bytes));
  mapped--;
}

export function releaseReserves(): void {
  for (const reserve of idle.splice(0)) unmap(reserve);
}
