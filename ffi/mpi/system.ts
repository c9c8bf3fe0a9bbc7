// What Deno keeps from a process that has --allow-ffi but not -A: descriptors that it inherited,
// and other processes.

import { LIBC_NAMES, platform } from "../libc.ts";
import { onFirstUse } from "../loader.ts";

const libc = onFirstUse(LIBC_NAMES, {
  read: { parameters: ["i32", "buffer", "usize"], result: "isize" },
  write: { parameters: ["i32", "buffer", "usize"], result: "isize" },
  _exit: { parameters: ["i32"], result: "void" },
});

/** Writes a line to a descriptor, and returns the line that comes back, or "". */
export function converse(descriptor: number, line: string): string {
  const { read, write } = libc()!, bytes = new TextEncoder().encode(`${line}\n`);
  if (Number(write(descriptor, bytes, BigInt(bytes.length))) !== bytes.length) return "";
  const buffer = new Uint8Array(4096);
  for (let answer = "";;) {
    const length = Number(read(descriptor, buffer, BigInt(buffer.length)));
    if (length <= 0) return "";
    answer += new TextDecoder().decode(buffer.subarray(0, length));
    if (answer.endsWith("\n")) return answer.trimEnd();
  }
}

/** This process's parent, that one's parent and so on. There are none without FFI. */
export function* ancestors(): Generator<{ pid: number; program: string }> {
  for (let pid = Deno.ppid; pid > 0;) {
    const found = platform.mpi?.describeProcess(pid);
    if (!found) return;
    yield { pid, program: found.program };
    pid = found.parent;
  }
}

/** Ends the process, with no listener or exit handler run. */
export function exitAtOnce(code: number): void {
  libc()!._exit(code);
}
