// What differs between operating systems. A member that is absent is something the system lacks.

/** What a waiting thread asks of the system. */
export interface Scheduler {
  /** Offers this core to another thread. */
  yieldCore(): void;
  /** The processor time of all this process's threads, in µs. It wraps at 32 bits. */
  processTime(): number;
  /** The core that this thread is on, or -1 if the system does not say. */
  currentCore(): number;
  /** Moves this thread to a core that is none of these, without pinning it. False if it cannot. */
  leaveCores?(cores: readonly number[]): boolean;
  /** Asks for time slices of that length. */
  setTimeSlice?(nanoseconds: number): void;
}

/** For a system that charges for memory when it is made usable, and not when it is touched. */
export interface Commits {
  /** Makes a buffer unusable from a page's start on. It leaves no library open. */
  release(buffer: ArrayBufferLike, byteOffset: number): void;
  /** Makes a range usable again, and keeps what it holds. False if the system has no room. */
  commit(address: number, bytes: number): boolean;
}

/** What loading and serving a libmpi takes. */
export interface MpiSupport {
  fileName(stem: string, version?: number): string;
  /** Where package managers put libraries that the linker does not find by itself. */
  readonly directories: readonly string[];
  readonly RTLD_GLOBAL: number;
  readonly MAP_PRIVATE_ANONYMOUS_NORESERVE: number;
  /** The program is a path, or just a name for another user's process. Undefined without FFI. */
  describeProcess(pid: number): { program: string; parent: number } | undefined;
}

export interface Platform {
  readonly name: string;
  readonly libcNames: readonly string[];
  /** The system may count a running thread's time only this often. */
  readonly tickMs: number;
  readonly SIGUSR1?: number;
  /** How much of `ulimit -d` a thread takes as it starts, since V8 maps room for its code. */
  readonly threadDataBytes?: number;
  readonly commits?: Commits;
  readonly mpi?: MpiSupport;
  /** Only for a thread that has opened libc. */
  openScheduler(): Scheduler;
  /** Gives back the pages of a whole mapping, which stays usable but loses what it held. */
  discardPages(address: number, bytes: number): void;
  /** Asks for transparent huge pages, or declines them. Says whether the kernel took the advice. */
  adviseHugePages?(address: number, bytes: number, wanted: boolean): boolean;
}
