import { LIBC_NAMES, platform } from "../libc.ts";
import { cString, type Loaded, openLibrary } from "../loader.ts";

export { cString, fromCString } from "../loader.ts";

const SYMBOLS = {
  dlopen: { parameters: ["buffer", "i32"], result: "pointer" },
  dlsym: { parameters: ["pointer", "buffer"], result: "pointer" },
  dladdr: { parameters: ["pointer", /* Dl_info* */ "buffer"], result: "i32" },
  dlerror: { parameters: [], result: "pointer" },
} as const satisfies Deno.ForeignLibraryInterface;

const RTLD_NOW = 2;

let loaded: Loaded<typeof SYMBOLS> | undefined;

function linker() {
  loaded ??= openLibrary("libmpi", [...LIBC_NAMES, "libdl.so.2"], SYMBOLS);
  if (!loaded.library) throw new Error(loaded.reason);
  return loaded.library.symbols;
}

/**
 * A library loaded as `Deno.dlopen` does not: with its symbols visible to the plug-ins that it
 * loads later, and for the life of the process, whichever thread asked.
 */
export class GlobalLibrary {
  readonly #handle: Deno.PointerObject;

  /** Throws the linker's own message if `path` cannot be loaded. */
  constructor(path: string) {
    const { dlopen, dlerror } = linker();
    const handle = dlopen(cString(path), RTLD_NOW | platform.mpi!.RTLD_GLOBAL);
    if (!handle) {
      const reason = dlerror();
      throw new Error(reason ? Deno.UnsafePointerView.getCString(reason) : "dlopen failed");
    }
    this.#handle = handle;
  }

  /** The address of a function or variable, or null. */
  find(symbol: string): Deno.PointerValue {
    return linker().dlsym(this.#handle, cString(symbol));
  }

  /** The path of the file that defines `symbol`. */
  fileOf(symbol: string): string | undefined {
    const info = new BigUint64Array(4);
    if (linker().dladdr(this.find(symbol), info) === 0) return undefined;
    return Deno.UnsafePointerView.getCString(Deno.UnsafePointer.create(info[0]!)!);
  }
}
