// What Deno keeps from a process that has --allow-ffi but not -A: descriptors that it inherited,
// and /proc.

import { LIBC_NAMES } from "../libc.ts";
import { type Loaded, openLibrary } from "../loader.ts";

const SYMBOLS = {
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  read: { parameters: ["i32", "buffer", "usize"], result: "isize" },
  write: { parameters: ["i32", "buffer", "usize"], result: "isize" },
  readlink: { parameters: ["buffer", "buffer", "usize"], result: "isize" },
  _exit: { parameters: ["i32"], result: "void" },
} as const;

let loaded: Loaded<typeof SYMBOLS> | undefined;
const libc = () => (loaded ??= openLibrary("libc", LIBC_NAMES, SYMBOLS)).library?.symbols;
const encode = (text: string) => new TextEncoder().encode(text);

/** The text that `fill` leaves in a buffer. Empty if it fails. */
function textFrom(fill: (buffer: Uint8Array<ArrayBuffer>, room: bigint) => bigint): string {
  const buffer = new Uint8Array(4096), length = Number(fill(buffer, BigInt(buffer.length)));
  return new TextDecoder().decode(buffer.subarray(0, Math.max(0, length)));
}

/** Writes a line to a descriptor, and returns the line that comes back, or "". */
export function converse(descriptor: number, line: string): string {
  const { read, write } = libc()!, bytes = encode(`${line}\n`);
  if (Number(write(descriptor, bytes, BigInt(bytes.length))) !== bytes.length) return "";
  for (let answer = "";;) {
    const more = textFrom((buffer, room) => read(descriptor, buffer, room));
    if (more === "") return "";
    if ((answer += more).endsWith("\n")) return answer.trimEnd();
  }
}

/** This process's parent, that one's parent and so on. There are none without FFI or /proc. */
export function* ancestors(): Generator<{ pid: number; program: string }> {
  if (!libc()) return;
  const { close, open, read, readlink } = libc()!;
  for (let pid = Deno.ppid; pid > 0;) {
    const descriptor = open(encode(`/proc/${pid}/status\0`), 0);
    if (descriptor < 0) return;
    const status = textFrom((buffer, room) => read(descriptor, buffer, room));
    close(descriptor);
    // Another user's process shows only its name.
    const path = textFrom((buffer, room) => readlink(encode(`/proc/${pid}/exe\0`), buffer, room));
    yield { pid, program: path || (/^Name:\s*(.*)/m.exec(status)?.[1] ?? "") };
    pid = Number(/^PPid:\s*(\d+)/m.exec(status)?.[1]);
  }
}

/** Ends the process, with no listener or exit handler run. */
export function exitAtOnce(code: number): void {
  libc()!._exit(code);
}
