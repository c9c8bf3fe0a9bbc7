// This thread's libmpi, and the slots through which its calls return results. The exported
// variables are set once, by `useLibrary`. A rank does that before it loads the rest of the back
// end, which holds them as constants: that saves 0.1 µs a call.

import { type Abi, MAX_ERROR_STRING, MAX_PROCESSOR_NAME } from "../../../ffi/mpi/abis.ts";
import {
  type Constants,
  type Functions,
  type Handle,
  type Libmpi,
  openLibmpi,
} from "../../../ffi/mpi/library.ts";
import { cString, fromCString } from "../../../ffi/mpi/linker.ts";
import { type NativeMemory, openNativeMemory } from "../../../ffi/mpi/memory.ts";
import type { TypedArray } from "../../core/element_types.ts";
import { MpiError } from "../../core/errors.ts";
import type { Handover } from "./handover.ts";

/** Memory that libmpi writes to, and a pointer to it that costs nothing to pass. */
export class Slot {
  readonly ints: Int32Array<ArrayBuffer>;
  readonly pointer: Deno.PointerValue;

  constructor(ints: number) {
    this.ints = new Int32Array(ints);
    this.pointer = Deno.UnsafePointer.of(this.ints);
  }

  /** The pointer that was written last. */
  get address(): bigint {
    return new BigUint64Array(this.ints.buffer, 0, 1)[0]!;
  }

  /** The handle that was written last. */
  get handle(): Handle {
    if (abi.handleType === "i32") return this.ints[0] as unknown as Handle;
    return Deno.UnsafePointer.create(this.address);
  }

  set handle(handle: Handle) {
    this.ints.set(handleArray([handle]));
  }
}

export let libmpi: Libmpi;
export let abi: Abi;
export let mpi: Functions;
export let MPI: Constants;
export let native: NativeMemory;

/** For a flag or count, a new handle, a claimed message, a new request, and a status. */
export let answer: Slot, made: Slot, message: Slot, request: Slot, status: Slot;

/** What the launching thread told this rank. */
export let job: Handover;

let worldRank: number | undefined;
let isJoined = false;

export function useLibrary(library: Libmpi): void {
  // A rank that tries to launch under libmpi comes here again, before it is refused.
  if (isJoined) return;
  libmpi = library;
  abi = library.abi;
  // These tables are dictionaries to V8. As prototypes, their entries become constants.
  mpi = Object.create(library.functions);
  MPI = Object.create(library.constants);
  native = Object.create(openNativeMemory());
  [answer, made, message, request] = [new Slot(2), new Slot(2), new Slot(2), new Slot(2)];
  status = new Slot(abi.status.size);
}

/** Uses the library that this process has started. */
export function joinLibrary(handover: Handover): void {
  useLibrary(openLibmpi(handover.library));
  job = handover;
  isJoined = true;
}

/** Any typed array, in the one type that the bindings declare. */
export const raw = (array: TypedArray | undefined): Uint8Array<ArrayBuffer> | null =>
  (array ?? null) as Uint8Array<ArrayBuffer> | null;

/** Handles as a C array. */
export function handleArray(handles: readonly Handle[]): Int32Array<ArrayBuffer> {
  if (abi.handleType === "i32") return Int32Array.from(handles as unknown as number[]);
  return new Int32Array(BigUint64Array.from(handles, (h) => Deno.UnsafePointer.value(h)).buffer);
}

/** The handle that `handleArray([handle])` gave, as on another thread. */
export function handleFrom(ints: Int32Array): Handle {
  made.ints.set(ints);
  return made.handle;
}

/** True under the standard ABI too. */
export const isOpenMpi = (): boolean => libmpi.version.startsWith("Open MPI");

export function errorClass(code: number): number {
  mpi.MPI_Error_class(code, answer.pointer);
  return answer.ints[0]!;
}

export function errorText(code: number): string {
  const text = new Uint8Array(MAX_ERROR_STRING);
  mpi.MPI_Error_string(code, text, answer.pointer);
  return fromCString(text);
}

/** The error for a code that libmpi returned. `action` completes "Cannot ...". */
export function libraryError(code: number, action: string): MpiError {
  return new MpiError(
    errorClass(code) === MPI.ERR_NO_MEM ? "OUT_OF_MEMORY" : "MPI",
    `Cannot ${action}: ${libmpi.version} reported ${errorText(code)}`,
    { rank: worldRank },
  );
}

export function check(code: number, action: string): void {
  if (code !== 0) throw libraryError(code, action);
}

/** This process's place in a communicator. */
export function placeIn(comm: Handle): { rank: number; size: number } {
  check(mpi.MPI_Comm_size(comm, answer.pointer), "get a communicator's size");
  const size = answer.ints[0]!;
  check(mpi.MPI_Comm_rank(comm, answer.pointer), "get a communicator's rank");
  const rank = answer.ints[0]!;
  if (comm === MPI.COMM_WORLD) worldRank = rank;
  return { rank, size };
}

/** The int that the attribute which was asked for last points to. */
export function attributeValue(): number {
  return new Deno.UnsafePointerView(Deno.UnsafePointer.create(made.address)!).getInt32();
}

export function largestTag(): number {
  const code = mpi.MPI_Comm_get_attr(MPI.COMM_WORLD, MPI.TAG_UB, made.pointer, answer.pointer);
  check(code, "get the largest tag");
  return attributeValue();
}

export function processorName(): string {
  const name = new Uint8Array(MAX_PROCESSOR_NAME);
  check(mpi.MPI_Get_processor_name(name, answer.pointer), "get the host's name");
  return fromCString(name);
}

/** The size of the message that a status describes. */
export function bytesIn(status: Deno.PointerValue): number {
  const { ints, pointer } = answer;
  mpi.MPI_Get_count(status, MPI.BYTE, pointer);
  if (ints[0]! >= 0) return ints[0]!;
  mpi.MPI_Get_elements_x(status, MPI.BYTE, pointer);
  return (ints[0]! >>> 0) + ints[1]! * 2 ** 32;
}

/** Blocks this thread for a while, in which libmpi does nothing. */
export function nap(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

/** The longest info value that every library keeps. */
export const MAX_INFO_VALUE = 255;

function infoValue(info: Handle, key: string): string | undefined {
  const value = new Uint8Array(MAX_INFO_VALUE + 1);
  const code = mpi.MPI_Info_get(info, cString(key), MAX_INFO_VALUE, value, answer.pointer);
  return code === 0 && answer.ints[0] ? fromCString(value) : undefined;
}

/** A hint that the launcher gave, as it was spelled or else as the world has taken it. */
export function launcherHint(key: string): string | undefined {
  check(mpi.MPI_Comm_get_info(MPI.COMM_WORLD, made.pointer), "get the world's info");
  const value = infoValue(MPI.INFO_ENV, key) ?? infoValue(made.handle, key);
  mpi.MPI_Info_free(made.pointer);
  return value;
}
