import {
  type Abi,
  HANDLES,
  INTEGERS,
  MAX_LIBRARY_VERSION_STRING,
  MPICH,
  OPEN_MPI,
  STANDARD,
} from "./abis.ts";
import { fromCString, GlobalLibrary } from "./linker.ts";
import { IDENTIFYING_SYMBOLS, symbolsFor } from "./symbols.ts";

/** A communicator, datatype, operation or info. Opaque: under MPICH it is really a number. */
export type Handle = Deno.PointerValue;

/** The library's functions, by their C names. */
export type Functions = Deno.DynamicLibrary<ReturnType<typeof symbolsFor>>["symbols"];

/** The library's constants, by their C names less "MPI_". */
export type Constants =
  & { readonly [Name in keyof typeof HANDLES]: Handle }
  & { readonly [Name in keyof typeof INTEGERS]: number };

/** An opened libmpi. */
export interface Libmpi {
  /** The file that the linker chose. */
  readonly path: string;
  /** Such as "Open MPI 5.0.11". */
  readonly version: string;
  readonly abi: Abi;
  readonly functions: Functions;
  readonly constants: Constants;
  /** The address of any other symbol, or null. */
  find(symbol: string): Deno.PointerValue;
}

/** Opens a libmpi of any known ABI without starting it. Throws an Error that says why not. */
export function openLibmpi(name: string): Libmpi {
  const library = new GlobalLibrary(name);
  if (!library.find("MPI_Get_library_version")) throw new Error("it is not an MPI 3 library");
  const { abi, version } = identify(name, library);
  const constants = Object.fromEntries([
    ...Object.entries(INTEGERS).map(([key, values]) => [key, values[abi.column]]),
    ...Object.entries(HANDLES).map(([key, values]) => {
      const value = values[abi.column];
      if (typeof value === "string") return [key, library.find(value)];
      return [key, abi === MPICH ? value : Deno.UnsafePointer.create(BigInt(value))];
    }),
  ]) as Constants;
  return {
    path: name.includes("/") ? name : library.fileOf("MPI_Get_library_version") ?? name,
    version,
    abi,
    functions: Deno.dlopen(name, symbolsFor(abi)).symbols,
    constants,
    find: (symbol) => library.find(symbol),
  };
}

function identify(name: string, library: GlobalLibrary): { abi: Abi; version: string } {
  const { symbols } = Deno.dlopen(name, IDENTIFYING_SYMBOLS);
  const text = new Uint8Array(MAX_LIBRARY_VERSION_STRING);
  symbols.MPI_Get_library_version(text, new Int32Array(1));
  const banner = fromCString(text);
  const version = banner.split(/[,\n]/)[0]!.replace(/\s+(Version:\s+|v(?=\d))?/g, " ").trim();

  // A library with an ABI of its own may have this function too, and then answers -1.
  const major = new Int32Array(1);
  symbols.MPI_Abi_get_version?.(major, new Int32Array(1));
  if (major[0] === 1) return { abi: STANDARD, version };
  if (major[0]! <= 0) {
    if (library.find(HANDLES.COMM_WORLD[0])) return { abi: OPEN_MPI, version };
    if (/MPICH|MVAPICH|Intel\(R\) MPI/.test(banner)) return { abi: MPICH, version };
  }
  throw new Error(`${version} has the ABI of neither Open MPI, MPICH nor the MPI 5 standard`);
}
