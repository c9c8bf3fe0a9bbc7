import type { Handle } from "../../../ffi/mpi/library.ts";
import { ELEMENT_TYPES, type ElementType, OBJECT } from "../../core/element_types.ts";
import { setup } from "../../runtime/rank_state.ts";
import { check, handleArray, made, MPI, mpi } from "./library.ts";

/** The most elements that one count of libmpi can hold. */
export const MAX_COUNT: number = setup.tuning.largest_count;

/** MPI's name for an element type. Float16 has none, and travels as its bits. */
function predefinedFor({ family, bytes }: ElementType): Handle {
  const bits = 8 * bytes as 8 | 16 | 32 | 64;
  if (family === "float" && bits > 16) return bits === 32 ? MPI.FLOAT : MPI.DOUBLE;
  return family === "signed" ? MPI[`INT${bits}_T`] : MPI[`UINT${bits}_T`];
}

const predefined = ELEMENT_TYPES.map((type) => type === OBJECT ? MPI.BYTE : predefinedFor(type));

export function datatypeOf(type: ElementType): Handle {
  return predefined[type.code] as Handle;
}

/** Commits the datatype that a call has just made. */
export function committed(code: number): Handle {
  check(code || mpi.MPI_Type_commit(made.pointer), "make a datatype");
  return made.handle;
}

/** Operations that are using the datatype go on. */
export function release(datatype: Handle): void {
  made.handle = datatype;
  mpi.MPI_Type_free(made.pointer);
}

/**
 * Calls `transfer` with a count and datatype for `length` elements. Past MAX_COUNT that is one
 * element of a derived type, which needs none of MPI 4's large-count calls.
 */
export function withCount(
  length: number,
  type: ElementType,
  transfer: (count: number, datatype: Handle) => number,
): number {
  const element = datatypeOf(type);
  if (length <= MAX_COUNT) return transfer(length, element);
  const runLength = Math.ceil(MAX_COUNT / 2), rest = length % runLength;
  const run = committed(mpi.MPI_Type_contiguous(runLength, element, made.pointer));
  const lengths = Int32Array.of(Math.floor(length / runLength), rest);
  const offsets = BigInt64Array.of(0n, BigInt((length - rest) * type.bytes));
  const whole = committed(
    mpi.MPI_Type_create_struct(2, lengths, offsets, handleArray([run, element]), made.pointer),
  );
  const code = transfer(1, whole);
  release(run);
  release(whole);
  return code;
}

export const PAGE_BYTES = 4096;
let page: Handle | undefined;

/** The datatype of PAGE_BYTES bytes, in which an int can count terabytes. */
export function pageType(): Handle {
  return page ??= committed(mpi.MPI_Type_contiguous(PAGE_BYTES, MPI.BYTE, made.pointer));
}

/** MPICH reports the datatypes that are left at the end. */
export function releasePageType(): void {
  if (page) release(page);
  page = undefined;
}
