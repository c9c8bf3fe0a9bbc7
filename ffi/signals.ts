import { LIBC_NAMES } from "./libc.ts";
import { openLibrary } from "./loader.ts";

const SYMBOLS = {
  signal: { parameters: ["i32", /* handler */ "pointer"], result: "pointer" },
  // The action to set, and where to put the one before. Either may be null.
  sigaction: { parameters: ["i32", "buffer", "buffer"], result: "i32" },
  // A handler that does nothing. Child processes would inherit SIG_IGN.
  getpid: { type: "pointer" },
} as const;

/** More than any system's struct sigaction, which is only kept and handed back. */
const ACTION_BYTES = 256;

/** Hides a signal from its handler until the returned function is called. Undefined without FFI. */
export function muteSignal(signal: number): (() => void) | undefined {
  const { library } = openLibrary("libc", LIBC_NAMES, SYMBOLS);
  if (!library) return undefined;
  const before = new Uint8Array(ACTION_BYTES);
  library.symbols.sigaction(signal, null, before);
  library.symbols.signal(signal, library.symbols.getpid);
  return () => {
    library.symbols.sigaction(signal, before, null);
    library.close();
  };
}
