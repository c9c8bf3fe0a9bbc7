// Keeps the process from exiting while this thread is inside CUDA, whose exit handlers free what
// the call is using. A thread holds a read lock for each call, and `exit` takes the write lock
// first: it waits for the call, and the thread's next one never starts.
//
// An uncaught error ends Deno with no event, and no script can run in `exit`. So the handlers are
// functions of the C library. Windows needs none, since it stops all threads before it unloads DLLs.
import { openLibrary } from "./loader.ts";

const SYMBOLS = {
  calloc: { parameters: ["usize", "usize"], result: "pointer" },
  pthread_rwlockattr_init: { parameters: ["buffer"], result: "i32" },
  pthread_rwlockattr_setkind_np: { parameters: ["buffer", "i32"], result: "i32" },
  pthread_rwlock_init: { parameters: ["pointer", "buffer"], result: "i32" },
  pthread_rwlock_rdlock: { parameters: ["pointer"], result: "i32" },
  pthread_rwlock_unlock: { parameters: ["pointer"], result: "i32" },
  __cxa_atexit: { parameters: [/* function */ "pointer", "pointer", "pointer"], result: "i32" },
  // The addresses of two functions.
  pthread_rwlock_wrlock: { type: "pointer" },
  alarm: { type: "pointer" },
} as const satisfies Deno.ForeignLibraryInterface;

const RWLOCK_BYTES = 64n;
/** Without it, a thread that makes one call after another would keep `exit` waiting. */
const PREFER_WRITER_NONRECURSIVE = 2;
/** A call may wait for a kernel that never ends. After this long, SIGALRM ends the process. */
const PATIENCE_SECONDS = 10n;

interface Gate {
  enter(): void;
  leave(): void;
  /** Has `exit` close the gate before it runs any handler that has been registered so far. */
  register(): void;
}

function makeGate(): Gate | undefined {
  if (Deno.build.os !== "linux") return undefined;
  // Before glibc 2.34 the locks were in the second, through which the rest is found too.
  const libc = openLibrary("libc", ["libc.so.6", "libpthread.so.0"], SYMBOLS).library?.symbols;
  // It is never freed, since the handlers outlive the thread.
  const lock = libc?.calloc(1n, RWLOCK_BYTES);
  if (!libc || !lock) return undefined;
  const attributes = new BigUint64Array(1);
  libc.pthread_rwlockattr_init(attributes);
  libc.pthread_rwlockattr_setkind_np(attributes, PREFER_WRITER_NONRECURSIVE);
  libc.pthread_rwlock_init(lock, attributes);
  const { pthread_rwlock_rdlock: readLock, pthread_rwlock_unlock: unlock } = libc;
  return {
    enter: () => void readLock(lock),
    leave: () => void unlock(lock),
    register() {
      // They run in reverse. Taking the write lock again fails at once, which does no harm.
      libc.__cxa_atexit(libc.alarm, null, null);
      libc.__cxa_atexit(libc.pthread_rwlock_wrlock, lock, null);
      libc.__cxa_atexit(libc.alarm, Deno.UnsafePointer.create(PATIENCE_SECONDS), null);
    },
  };
}

type Foreign = (...args: unknown[]) => unknown;

/** The calls in which CUDA first loads a part of itself, with exit handlers of its own. */
const INITIALIZING = /GetDeviceCount|SetDevice|FuncGetAttributes|ModuleLoad/;

function guard(call: Foreign, { enter, leave, register }: Gate, initializes: boolean): Foreign {
  return (...args) => {
    enter();
    try {
      return call(...args);
    } finally {
      if (initializes) register();
      initializes = false;
      leave();
    }
  };
}

let gate: Gate | undefined;

/** The same functions, during which the process does not exit. */
export function guardAgainstExit<Functions extends object>(functions: Functions): Functions {
  gate ??= makeGate();
  if (!gate) return functions;
  gate.register();
  const guarded = Object.entries(functions).map(([name, call]: [string, Foreign | null]) => [
    name,
    call && guard(call, gate!, INITIALIZING.test(name)),
  ]);
  return Object.fromEntries(guarded);
}
