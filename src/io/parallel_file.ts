import type { MemoryPolicy } from "../cuda/policy.ts";
import { totalOf } from "../core/counts.ts";
import type { ElementType } from "../core/element_types.ts";
import { checkInteger, MpiError } from "../core/errors.ts";
import { Info, type InfoInit } from "../core/info.ts";
import { ASSERTED_KEY, PROVIDED_KEY } from "../core/memory_kinds.ts";
import type { Explanation, Stats } from "../core/reports.ts";
import { type Part, selectionIn } from "../memory/region.ts";
import { onCallEnd } from "../runtime/call_end.ts";
import { onReset, rankState } from "../runtime/rank_state.ts";
import { enterLibrary } from "../runtime/pending.ts";
import { createRequest, type MpiRequest } from "../runtime/request.ts";
import { BackgroundTransfer, finishAllWrites, finishTransfers } from "./background.ts";
import type { Handle } from "./handle.ts";
import { checkHints, defaultHints, type Hints, mergeHints } from "./hints.ts";
import { type Access, clip } from "../core/layout.ts";
import { type ByteSource, encodeText, LineRange, type LinesOptions } from "./lines.ts";
import { LostWrites } from "./lost_writes.ts";
import { checkOpen, type OpenOptions, type OpenRequest, openTogether } from "./open.ts";
import { Payload } from "./payload.ts";
import { goesDirect } from "./plan.ts";
import { agree, checkSame, systemCall, type Team } from "./team.ts";
import { transferInTwoPhases } from "./two_phase.ts";
import { checkAccess, checkView, type FileView, wholeFile } from "./view.ts";

export type { FileView, LinesOptions, OpenOptions };

/** One rank's counters for a file. */
export interface FileStats extends Stats {
  /** Bytes that this rank read from the file, for itself or, in a collective call, for others. */
  bytesRead: number;
  /** Bytes that this rank wrote to the file, likewise. */
  bytesWritten: number;
  /** The reads and writes that moved them. */
  systemCalls: number;
}

/**
 * Collective. `team` is a communicator for the file alone, which the file frees, and which takes
 * host memory unchecked. The file's own policy is derived from `parent`.
 */
export let openFile: (
  team: Team,
  parent: MemoryPolicy,
  path: string | URL,
  options?: OpenOptions,
) => ParallelFile;

const openFiles = new Set<ParallelFile>();

/** Tells an open file from the others on its host. */
export let identityOf: (file: ParallelFile) => string;

/**
 * A file that all the ranks of a communicator have open, from `comm.openFile`. Positions count the
 * view's elements: bytes until a view is set. Reads and writes return how many of the buffer's
 * elements moved, which is fewer than all only when a read meets the end of the file.
 *
 * @example Each rank writes one column of a matrix
 * ```ts
 * using file = comm.openFile("matrix.bin", { write: true, create: true });
 * const subarray = { shape: [100, comm.size], start: [0, comm.rank], count: [100, 1] };
 * file.setView({ type: Float64Array, subarray });
 * file.writeAtAll(0, new Float64Array(100).fill(comm.rank));
 * file.close();
 * ```
 */
export class ParallelFile implements Disposable {
  readonly #team: Team;
  readonly #policy: MemoryPolicy;
  readonly #request: OpenRequest;
  readonly #handle: Handle;
  readonly #lostWrites = new LostWrites();
  #hints: Hints;
  #view = wholeFile();
  /** The byte after what `writeOrdered` last wrote. */
  #orderedEnd = 0;

  static {
    identityOf = (file) => file.#handle.identity();
    openFile = (team, parent, path, options) => {
      try {
        return new ParallelFile(team, parent, path, options ?? {});
      } catch (error) {
        team.free();
        throw error;
      }
    };
    // A failed call in a pool frees the files' communicators.
    onReset(() => openFiles.forEach((file) => file.#closeHandle()));
    onCallEnd(() => {
      if (openFiles.size === 0) return;
      finishAllWrites();
      for (const file of openFiles) file.#lostWrites.throwUnseen();
    });
  }

  private constructor(team: Team, parent: MemoryPolicy, path: string | URL, options: OpenOptions) {
    let request!: OpenRequest, policy!: MemoryPolicy;
    const hints = agree(team, "openFile", () => {
      request = checkOpen(path, options);
      policy = parent.derive(options.info);
      return checkHints(`open "${request.path}"`, policy.info);
    });
    this.#team = team;
    this.#policy = policy;
    this.#request = request;
    this.#hints = mergeHints(defaultHints(team.size), hints);
    this.#handle = openTogether(team, request);
    openFiles.add(this);
  }

  /** A copy of its hints, with the `cb_buffer_size`, `cb_nodes` and memory kinds in force. */
  getInfo(): Info {
    this.#checkOpen("getInfo of");
    const info = new Info(this.#policy.info);
    for (const [key, value] of Object.entries(this.#hints)) info.set(key, String(value));
    return info;
  }

  /** What it does about accelerator memory and collective calls, and why. */
  explain(): Explanation {
    this.#checkOpen("explain");
    const { buffers, reason } = this.#policy;
    const { cb_nodes, cb_buffer_size } = this.#hints;
    const selected = buffers !== "host";
    const finding = selected ? "device memory is staged" : "no accelerator memory is used";
    const windows =
      `${cb_nodes} of ${this.#team.size} ranks aggregate ${cb_buffer_size} bytes at a time`;
    return {
      buffers,
      components: [
        { name: "accelerator", selected, reason: `${finding}: ${reason}` },
        { name: "two-phase", selected: true, reason: windows },
      ],
    };
  }

  /** This rank's counters. They can still be read after `close`. */
  stats(): FileStats {
    return { ...this.#policy.stats, ...this.#handle.counters };
  }

  /** The size of the file in bytes. */
  size(): number {
    return systemCall(this.#enter("find the size of"), () => this.#handle.file.statSync().size);
  }

  /** Reads from a position on, on this rank alone. */
  readAt(position: number, into: Part): number {
    return this.#transfer(position, into, false);
  }

  /** Writes from a position on, on this rank alone. */
  writeAt(position: number, data: Part): number {
    return this.#transfer(position, data, true);
  }

  /** Starts a read that goes on while the rank computes. */
  ireadAt(position: number, into: Part): MpiRequest<number> {
    return this.#start(position, into, false);
  }

  /** Starts a write that goes on while the rank computes. Leave `data` alone until it has ended. */
  iwriteAt(position: number, data: Part): MpiRequest<number> {
    return this.#start(position, data, true);
  }

  /**
   * This rank's share of a UTF-8 file's lines, without their ends, read as it is gone through. In
   * rank order the shares are all the lines. It knows nothing of quoted line breaks. Local.
   */
  lines(options?: LinesOptions): Iterable<string> {
    return LineRange.share(this.#asBytes(), this.#team, options).lines();
  }

  /** The same share as runs of whole lines, with their ends. Each is valid until the next. Local. */
  lineChunks(options?: LinesOptions): Iterable<Uint8Array> {
    return LineRange.share(this.#asBytes(), this.#team, options).chunks();
  }

  /** The file's first lines, such as a header: `count` of them, or all that it has. Local. */
  head(count: number): string[] {
    return [...LineRange.head(this.#asBytes(), count).lines()];
  }

  /** Collective. Chooses the part of the file that this rank sees. Each gives its own, of one type. */
  setView(view: FileView): void {
    const action = this.#enter("set the view of");
    let checked = this.#view;
    const types = agree(this.#team, "setView", () => (checked = checkView(action, view)).type.name);
    checkSame(this.#team, action, "passed the type", types);
    this.#view = checked;
  }

  /** Collective. Adds or changes hints. The memory kinds stay as they are. */
  setInfo(info: InfoInit): void {
    const action = this.#enter("set the info of");
    let given!: Info;
    const hints = agree(this.#team, "setInfo", () => checkHints(action, given = new Info(info)));
    this.#hints = mergeHints(this.#hints, hints);
    for (const [key, value] of given) {
      if (key !== PROVIDED_KEY && key !== ASSERTED_KEY) this.#policy.info.set(key, value);
    }
  }

  /** Collective. Cuts the file to a size, or extends it with zeros. */
  setSize(bytes: number): void {
    const action = this.#enter("set the size of");
    const sizes = agree(this.#team, "setSize", () => {
      this.#checkMode(action, "write");
      finishTransfers(this.#handle);
      return checkInteger(action, "the size", bytes, 0);
    });
    checkSame(this.#team, action, "passed", sizes);
    agree(this.#team, "setSize", () => {
      if (this.#team.rank === 0) systemCall(action, () => this.#handle.file.truncateSync(bytes));
    });
  }

  /** Collective. Reads from each rank's position on, in a few large accesses. */
  readAtAll(position: number, into: Part): number {
    return this.#transferTogether(position, into, false);
  }

  /** Collective. Writes from each rank's position on, in a few large accesses. */
  writeAtAll(position: number, data: Part): number {
    return this.#transferTogether(position, data, true);
  }

  /**
   * Collective. Writes the ranks' data in rank order, after what the last such call wrote, or from
   * the start. It counts bytes, whatever the view, and text is UTF-8. Returns the byte at which this
   * rank's data starts.
   */
  writeOrdered(data: Part | string): number {
    const action = this.#enter("write to");
    let buffer!: Part;
    const sizes = agree(this.#team, "writeOrdered", () => {
      buffer = typeof data === "string" ? encodeText(action, data) : data;
      const { type, length } = selectionIn(action, "the data", buffer);
      return length * type.bytes;
    });
    const start = this.#orderedEnd + totalOf(sizes, this.#team.rank);
    this.#transferTogether(start, buffer, true, wholeFile(), "writeOrdered");
    this.#orderedEnd += totalOf(sizes);
    return start;
  }

  /** Collective. Makes every rank's writes durable, and visible to the others. */
  sync(): void {
    const action = this.#enter("sync");
    agree(this.#team, "sync", () => {
      this.#finishWrites();
      if (!this.#request.flags.includes("write")) return;
      systemCall(action, () => this.#handle.file.syncSync());
    });
  }

  /** Collective. Completes every rank's writes, and closes the file even if one of them failed. */
  close(): void {
    this.#enter("close");
    try {
      agree(this.#team, "close", () => this.#finishWrites());
    } catch (error) {
      if (!(error instanceof MpiError && error.code === "MISMATCH")) this.#release();
      throw error;
    }
    this.#release();
  }

  /**
   * Local: completes this rank's requests and releases its handle.
   *
   * @throws {MpiError} IO if a nonblocking write failed, and nothing has thrown that yet.
   */
  [Symbol.dispose](): void {
    this.#release();
    this.#lostWrites.throwUnseen();
  }

  #release(): void {
    this.#closeHandle();
    this.#team.free();
  }

  #closeHandle(): void {
    if (!openFiles.delete(this)) return;
    finishTransfers(this.#handle);
    this.#handle.file[Symbol.dispose]();
  }

  /** Returns the words that complete "Cannot ..." for this call. */
  #checkOpen(verb: string): string {
    const action = `${verb} "${this.#request.path}"`;
    if (openFiles.has(this)) return action;
    throw new MpiError("FREED", `Cannot ${action}: the file has been closed; open it again`, {
      rank: rankState.rank,
    });
  }

  #enter(verb: string): string {
    const action = this.#checkOpen(verb);
    enterLibrary();
    return action;
  }

  /** The system would say the same, but only on the ranks that have bytes to move. */
  #checkMode(action: string, flag: "read" | "write"): void {
    if (this.#request.flags.includes(flag)) return;
    systemCall(action, () => {
      const message = `the file was opened without ${flag}; open it with ${flag}: true`;
      throw Object.assign(new Error(message), { code: "EBADF" });
    });
  }

  #finishWrites(): void {
    finishTransfers(this.#handle);
    this.#lostWrites.throwAny();
  }

  #asBytes(): ByteSource {
    const verb = "read the lines of", action = this.#enter(verb);
    this.#checkMode(action, "read");
    finishTransfers(this.#handle);
    const read = (offset: number, into: Uint8Array) =>
      systemCall(this.#enter(verb), () => this.#handle.transferAt(offset, into, false));
    return { action, size: this.size(), read };
  }

  #prepare(action: string, position: number, data: Part, writing: boolean, view = this.#view) {
    this.#checkMode(action, writing ? "write" : "read");
    const selection = selectionIn(action, "the buffer", data), { type } = selection;
    if (!writing) selection.checkTarget(action, "the buffer");
    const access = checkAccess(action, view, position, selection, writing);
    return { type, access, payload: new Payload(action, this.#policy, selection) };
  }

  #transfer(position: number, data: Part, writing: boolean): number {
    const action = this.#enter(writing ? "write to" : "read from");
    const { type, access, payload } = this.#prepare(action, position, data, writing);
    finishTransfers(this.#handle, { access, writing });
    const moved = systemCall(action, () => payload.transfer(this.#handle, access, writing));
    return wholeElements(moved, type);
  }

  #start(position: number, data: Part, writing: boolean): MpiRequest<number> {
    const action = this.#enter(writing ? "write to" : "read from");
    const { type, access, payload } = this.#prepare(action, position, data, writing);
    const call = `${
      writing ? "iwriteAt" : "ireadAt"
    }(position ${position} of "${this.#request.path}")`;
    const task = new BackgroundTransfer({
      handle: this.#handle,
      lostWrites: this.#lostWrites,
      access,
      payload,
      writing,
      call,
      action,
    });
    return createRequest(task, { finish: (moved) => wholeElements(moved, type) });
  }

  #transferTogether(
    position: number,
    data: Part,
    writing: boolean,
    view = this.#view,
    call = writing ? "writeAtAll" : "readAtAll",
  ): number {
    const action = this.#enter(writing ? "write to" : "read from");
    const [team, handle, hints] = [this.#team, this.#handle, this.#hints];
    let type!: ElementType, payload!: Payload;
    const offers = agree(team, call, () => {
      let access: Access;
      ({ type, access, payload } = this.#prepare(action, position, data, writing, view));
      finishTransfers(handle);
      return { access, fileBytes: writing ? Infinity : this.size() };
    });
    const wanted = offers.map(({ access }) => access);
    let moved = 0;
    if (goesDirect(wanted, hints)) {
      agree(team, call, () => {
        moved = systemCall(action, () => payload.transfer(handle, wanted[team.rank]!, writing));
      });
    } else {
      // The rank that looked last has seen what every rank wrote before this call.
      const fileBytes = Math.max(...offers.map((offer) => offer.fileBytes));
      const accesses = wanted.map((access) => clip(access, 0, fileBytes));
      transferInTwoPhases({ team, handle, hints, call, action, writing, accesses, payload });
      moved = accesses[team.rank]!.end - accesses[team.rank]!.begin;
    }
    return wholeElements(moved, type);
  }
}

function wholeElements(bytes: number, type: ElementType): number {
  return Math.floor(bytes / type.bytes);
}
