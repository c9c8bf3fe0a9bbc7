// One rank's calls, in shared memory, so that the launcher can read them even if the rank never
// returns. The records form a ring: the last calls are those that explain a failure.

const RANK = 0, RECORDED = 1, NAMES_LENGTH = 2, TIME_ORIGIN = 3, HEADER_FIELDS = 4;
const NAME = 0, START = 1, END = 2, COMPONENT = 3, PEER = 4, TAG = 5, BYTES = 6, ERROR = 7;
const SOURCE = 8, RECORD_FIELDS = 9;
/** Room for the names of methods, components, error codes and spans, each as a line of JSON. */
const NAMES_BYTES = 2 ** 20;
const LONGEST_NAME = 200;
/** Stands for the names that there is no more room for. */
const NO_ROOM = "span";

/** x86 keeps stores in order, and loads, where arm64 may show a count before what it counts. */
const KEEPS_ORDER = Deno.build.arch === "x86_64";
const FENCE = new Int32Array(new SharedArrayBuffer(4));

/** Nothing earlier passes an atomic store, and nothing later passes the atomic load behind it. */
function fence(): void {
  if (KEEPS_ORDER) return;
  Atomics.store(FENCE, 0, 0);
  Atomics.load(FENCE, 0);
}

/** What is known about a call beside its name and time. */
export interface CallDetails {
  component?: string;
  /** The destination, source or root. */
  peer?: number;
  /** For `sendrecv`, whose peer is its destination. */
  source?: number;
  tag?: number;
  bytes?: number;
  /** The code, or else the name, of what it threw. */
  error?: string;
}

export interface RecordedCall extends CallDetails {
  name: string;
  /** Milliseconds after the `since` given to `read`. A call that has not ended has no end. */
  start: number;
  end: number | undefined;
}

/** The rank writes it, and the launcher reads it. */
export class TraceLog {
  readonly #names: Uint8Array;
  readonly #fields: Float64Array;
  readonly #capacity: number;
  readonly #nameNumbers = new Map<string, number>();

  static allocate(capacity: number): SharedArrayBuffer {
    const buffer = new SharedArrayBuffer(
      NAMES_BYTES + 8 * (HEADER_FIELDS + capacity * RECORD_FIELDS),
    );
    new TraceLog(buffer).#fields[RANK] = NaN;
    return buffer;
  }

  constructor(buffer: SharedArrayBuffer) {
    this.#names = new Uint8Array(buffer, 0, NAMES_BYTES);
    this.#fields = new Float64Array(buffer, NAMES_BYTES);
    this.#capacity = (this.#fields.length - HEADER_FIELDS) / RECORD_FIELDS;
  }

  /** The rank in the world, or NaN if it failed before it knew. */
  get rank(): number {
    return this.#fields[RANK]!;
  }

  /** Makes this the log of the calling thread, whose clock it then keeps. */
  claim(rank: number): void {
    this.#fields[TIME_ORIGIN] = performance.timeOrigin;
    this.#fields[RANK] = rank;
  }

  /** Records the start of a call, and returns its number. */
  begin(name: string, details: CallDetails): number {
    const call = this.#fields[RECORDED]!;
    const at = this.#offsetOf(call);
    this.#fields.fill(NaN, at, at + RECORD_FIELDS);
    this.#fields[at + NAME] = this.#numberOf(name);
    this.amend(call, details);
    this.#fields[at + START] = performance.now();
    fence();
    this.#fields[RECORDED] = call + 1;
    // The next call overwrites a record that only this count tells a reader to drop.
    fence();
    return call;
  }

  /** Adds to a call's record, unless a later call has taken its place. */
  amend(call: number, { component, peer, source, tag, bytes, error }: CallDetails): void {
    const fields = this.#fields;
    if (fields[RECORDED]! - call > this.#capacity) return;
    const at = this.#offsetOf(call);
    if (component !== undefined) fields[at + COMPONENT] = this.#numberOf(component);
    if (error !== undefined) fields[at + ERROR] = this.#numberOf(error);
    if (peer !== undefined) fields[at + PEER] = peer;
    if (tag !== undefined) fields[at + TAG] = tag;
    if (bytes !== undefined) fields[at + BYTES] = bytes;
    if (source !== undefined) fields[at + SOURCE] = source;
  }

  /** Records the end of a call, unless a later one has taken its place. */
  end(call: number): void {
    if (this.#fields[RECORDED]! - call > this.#capacity) return;
    this.#fields[this.#offsetOf(call) + END] = performance.now();
  }

  /** The calls that are kept, oldest first, and how many came before them. `since` is a date. */
  read(since: number): { calls: RecordedCall[]; dropped: number } {
    const recorded = this.#fields[RECORDED]!;
    fence();
    const fields = this.#fields.slice();
    fence();
    const lines = new TextDecoder().decode(this.#names.slice(0, fields[NAMES_LENGTH])).split("\n");
    const names: string[] = lines.slice(0, -1).map((line) => JSON.parse(line));
    // A rank that still runs may have overwritten the oldest records during the copy.
    const dropped = Math.min(recorded, Math.max(0, this.#fields[RECORDED]! + 1 - this.#capacity));
    const shift = fields[TIME_ORIGIN]! - since;
    const calls = Array.from({ length: recorded - dropped }, (_, i) => {
      const at = this.#offsetOf(dropped + i);
      const known = (field: number) =>
        Number.isNaN(fields[at + field]) ? undefined : fields[at + field];
      return {
        name: names[fields[at + NAME]!] ?? NO_ROOM,
        start: fields[at + START]! + shift,
        end: known(END) && fields[at + END]! + shift,
        component: names[fields[at + COMPONENT]!],
        peer: known(PEER),
        source: known(SOURCE),
        tag: known(TAG),
        bytes: known(BYTES),
        error: names[fields[at + ERROR]!],
      };
    });
    return { calls, dropped };
  }

  #offsetOf(call: number): number {
    return HEADER_FIELDS + call % this.#capacity * RECORD_FIELDS;
  }

  #numberOf(name: string): number {
    const known = this.#nameNumbers.get(name);
    if (known !== undefined) return known;
    const line = new TextEncoder().encode(`${JSON.stringify(name.slice(0, LONGEST_NAME))}\n`);
    const used = this.#fields[NAMES_LENGTH]!;
    if (used + line.length > NAMES_BYTES) return NaN;
    this.#names.set(line, used);
    fence();
    this.#fields[NAMES_LENGTH] = used + line.length;
    this.#nameNumbers.set(name, this.#nameNumbers.size);
    return this.#nameNumbers.size - 1;
  }
}
