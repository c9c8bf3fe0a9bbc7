import { onFirstUse, openLibrary } from "../loader.ts";
import type { Commits, Platform, Scheduler } from "./platform.ts";

const KERNEL = ["kernel32.dll"];

const scheduling = onFirstUse(KERNEL, {
  SwitchToThread: { parameters: [], result: "void" },
  GetCurrentProcessorNumber: { parameters: [], result: "u32" },
  // A process, and four FILETIMEs to fill in: its creation, its exit, its kernel and user time.
  GetProcessTimes: { parameters: ["isize", "buffer", "buffer", "buffer", "buffer"], result: "i32" },
});
const CURRENT_PROCESS = -1n;

function openScheduler(): Scheduler {
  const kernel = scheduling()!, fileTime = () => new Uint32Array(new ArrayBuffer(8));
  const [unused, inKernel, inUser] = [fileTime(), fileTime(), fileTime()];
  const microseconds = (time: Uint32Array) => (time[0]! + time[1]! * 2 ** 32) / 10;
  return {
    yieldCore: kernel.SwitchToThread,
    // The C library's clock() tells the time of day here.
    processTime() {
      kernel.GetProcessTimes(CURRENT_PROCESS, unused, unused, inKernel, inUser);
      return microseconds(inKernel) + microseconds(inUser) | 0;
    },
    currentCore: kernel.GetCurrentProcessorNumber,
  };
}

const paging = onFirstUse(KERNEL, {
  VirtualAlloc: { parameters: ["usize", "usize", "u32", /* protection */ "u32"], result: "usize" },
  DiscardVirtualMemory: { parameters: ["usize", "usize"], result: "u32" },
});
const MEM_COMMIT = 0x1000, MEM_DECOMMIT = 0x4000, PAGE_READWRITE = 4, PAGE_BYTES = 4096;

const commits: Commits = {
  release(buffer, byteOffset) {
    const { library } = openLibrary("kernel32", KERNEL, {
      VirtualFree: { parameters: ["buffer", "usize", "u32"], result: "i32" },
    });
    const rest = new Uint8Array(buffer as ArrayBuffer, byteOffset);
    library?.symbols.VirtualFree(rest, BigInt(rest.length), MEM_DECOMMIT);
    library?.close();
  },
  commit: (address, bytes) =>
    Boolean(paging()?.VirtualAlloc(BigInt(address), BigInt(bytes), MEM_COMMIT, PAGE_READWRITE)),
};

export const WINDOWS: Platform = {
  name: "Windows",
  libcNames: ["ucrtbase.dll"],
  tickMs: 16,
  commits,
  openScheduler,
  discardPages(address, bytes) {
    const wholePages = Math.ceil(bytes / PAGE_BYTES) * PAGE_BYTES;
    paging()?.DiscardVirtualMemory(BigInt(address), BigInt(wholePages));
  },
};
