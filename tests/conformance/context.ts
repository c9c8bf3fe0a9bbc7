import { type ArrayType, type Communicator, type Data, Memory } from "../../mod.ts";
import type { TypedArray } from "../../mod.ts";
import { Random } from "../support/random.ts";
import { expect, expectElements } from "./expect.ts";
import { range } from "./oracle.ts";

export interface SuiteOptions {
  /**
   * Rank r takes its buffers from entry r modulo the length: "array" (the default), "shared" (an
   * array over a SharedArrayBuffer), a kind of Memory, or several joined by "+" to mix them.
   */
  kinds?: string[];
  /** Rank r asserts entry r modulo the length on every communicator; "none" asserts nothing. */
  asserted?: string[];
  /** 0 is a slice that still makes every call, 1 the default, 2 every combination. */
  depth?: number;
  /** Leaves out longer buffers. With low thresholds, short ones reach every path. */
  maxBytes?: number;
  /** Under libmpi, asks for the threads back end's bits, and checks for them. */
  reproducible?: boolean;
  /** As for `launch`. */
  peers?: "ours" | "any";
  seed?: number;
  /** A regular expression that selects cases by name. */
  only?: string;
  /** Prints each case with its time. */
  verbose?: boolean;
  /** Zeroed words that all ranks share, on threads. They signal without calling the library. */
  flags?: Int32Array;
}

const THRESHOLDS = [32, 4096, 16_384, 32_768, 131_072, 262_144];
const GUARD_BYTE = 0x5a;
const GUARD_ELEMENTS = 9;

/** An array of a value that no call is expected to produce. */
export function blank(type: ArrayType, length: number): TypedArray {
  return new type(new Uint8Array(length * type.BYTES_PER_ELEMENT).fill(GUARD_BYTE).buffer);
}

/** Blocks this rank without calling the library. */
export function pause(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

/** A buffer for the library: either a whole allocation, or a view with guards on both sides. */
export class TestBuffer {
  readonly data: Data;
  readonly #whole: Data;
  readonly #initial: TypedArray;
  readonly #offset: number;

  constructor(readonly kind: string, values: TypedArray, offset: number) {
    const type = values.constructor;
    const length = offset ? offset + values.length + GUARD_ELEMENTS : values.length;
    this.#offset = offset;
    this.#initial = blank(type, length);
    this.#initial.set(values, offset);
    if (kind === "array") {
      this.#whole = this.#initial.slice();
    } else if (kind === "shared") {
      this.#whole = new type(new SharedArrayBuffer(this.#initial.byteLength));
      this.#whole.set(this.#initial);
    } else {
      this.#whole = Memory.alloc(type, length, { kind }).copyFrom(this.#initial);
    }
    this.data = offset ? this.#whole.subarray(offset, offset + values.length) : this.#whole;
  }

  overwrite(values: TypedArray): void {
    if (this.data instanceof Memory) this.data.copyFrom(values);
    else this.data.set(values);
  }

  /** Checks that `values` stand from element `start` on, and that nothing else has changed. */
  expect(values?: TypedArray, what = "the target", start = 0): void {
    const expected = this.#initial.slice();
    if (values) expected.set(values, this.#offset + start);
    expectElements(this.#whole, expected, `${what} (which starts at element ${this.#offset})`);
  }

  expectGuardsIntact(): void {
    this.expect(this.data instanceof Memory ? this.data.toArray() : this.data);
  }

  free(): void {
    if (this.#whole instanceof Memory) this.#whole.free();
  }
}

/** What a case needs on one rank. */
export class Context {
  readonly comm: Communicator;
  readonly rank: number;
  readonly size: number;
  readonly next: number;
  readonly previous: number;
  readonly depth: number;
  readonly maxBytes: number;
  readonly onThreads: boolean;
  /** False where ranks in other languages may be in the job. */
  readonly isChecked: boolean;
  /** Whether built-in reductions fold in rank order. */
  readonly ordered: boolean;
  /** Whether every rank may use plain arrays, which an assertion of "cuda:device" rules out. */
  readonly takesArrays: boolean;
  /** Whether any rank may use CUDA memory. */
  readonly usesCuda: boolean;
  /** The info for every new communicator. */
  readonly info: Record<string, string> = {};
  /** Gives the same values on every rank, so every rank must draw from it alike. */
  shared = new Random(0);
  /** Gives this rank values of its own. */
  own = new Random(0);
  readonly #options: SuiteOptions;
  readonly #kinds: string[];
  #buffers = new Set<TestBuffer>();
  #groups = new Map<string, number>();
  #flagsUsed = 0;

  constructor(world: Communicator, options: SuiteOptions) {
    const { kinds = ["array"], asserted = ["none"] } = this.#options = options;
    const assertion = asserted[world.rank % asserted.length];
    if (assertion !== "none") this.info.mpi_assert_memory_alloc_kinds = assertion;
    if (options.reproducible) this.info.mpi4deno_reproducible = "true";
    const needsInfo = options.asserted || options.reproducible;
    const { rank, size } = this.comm = needsInfo ? world.dup({ info: this.info }) : world;
    this.rank = rank;
    this.size = size;
    this.next = (rank + 1) % size;
    this.previous = (rank + size - 1) % size;
    this.depth = options.depth ?? 1;
    this.maxBytes = options.maxBytes ?? Infinity;
    this.onThreads = world.backend === "threads";
    this.isChecked = options.peers !== "any";
    this.ordered = this.onThreads || Boolean(options.reproducible);
    this.takesArrays = this.comm.allreduce(+(this.comm.explain().buffers !== "device"), "min") > 0;
    this.usesCuda = kinds.join().includes("cuda");
    this.#kinds = kinds[rank % kinds.length].split("+");
  }

  /** Seeds the generators from a case's name, so that it runs alike alone and among the others. */
  begin(name: string): void {
    const seeds = [this.#options.seed ?? 1, this.size, ...new TextEncoder().encode(name)];
    this.#groups.clear();
    this.shared = new Random(...seeds);
    this.own = new Random(...seeds, this.rank);
  }

  /** Runs `action` on some ranks only, with a shared generator of their own. */
  async among(members: number[], action: () => Promise<void>): Promise<void> {
    const everyones = this.shared;
    this.shared = new Random(this.#options.seed ?? 1, this.#countUse(members), ...members);
    await action();
    this.shared = everyones;
  }

  #countUse(members: number[]): number {
    const count = (this.#groups.get(members.join()) ?? 0) + 1;
    this.#groups.set(members.join(), count);
    return count;
  }

  /** One of three values, by depth. */
  byDepth<T>(...values: [T, T, T]): T {
    return values[this.depth];
  }

  /** Lengths in elements, from 0 to either side of each protocol threshold and well past them. */
  lengths(type: ArrayType): number[] {
    const width = type.BYTES_PER_ELEMENT;
    const steps = this.byDepth([1], [0, 1], [-1, 0, 1]);
    const thresholds = this.byDepth([32, 4096, 32_768, 262_144], THRESHOLDS, THRESHOLDS);
    const edges = thresholds.flatMap((bytes) => steps.map((step) => bytes / width + step));
    const others = this.byDepth([], [40, 56, 64, 1000], [24, 40, 48, 56, 64, 1000, 70_000, 3e6]);
    const all = [0, 1, 3, ...edges, ...others.map((bytes) => bytes / width)];
    return all.filter((length) => length * width <= this.maxBytes);
  }

  /** A length in elements of at most `bytes`. */
  lengthUpTo(type: ArrayType, bytes: number): number {
    return Math.floor(Math.min(bytes, this.maxBytes) / type.BYTES_PER_ELEMENT);
  }

  /** A buffer of this rank's kind that holds a copy of `values`, until `release`. */
  buffer(values: TypedArray): TestBuffer {
    const offset = this.own.pick([0, 0, 1, 2, 3, 8, 17]);
    const buffer = new TestBuffer(this.own.pick(this.#kinds), values, offset);
    this.#buffers.add(buffer);
    return buffer;
  }

  target(type: ArrayType, length: number): TestBuffer {
    return this.buffer(blank(type, length));
  }

  /** An input, and room for a result of `length` elements, that start near each other in one buffer. */
  overlapping(values: TypedArray, length: number) {
    const shift = this.own.pick([-1, 1]) * this.own.logInt(Math.max(values.length, length));
    const [from, to] = [Math.max(0, -shift), Math.max(0, shift)];
    const initial = blank(values.constructor, Math.max(from + values.length, to + length));
    initial.set(values, from);
    const whole = this.buffer(initial);
    return {
      data: whole.data.subarray(from, from + values.length),
      into: whole.data.subarray(to, to + length),
      expectResult: (result: TypedArray) => whole.expect(result, "the overlapping target", to),
    };
  }

  /** Shorthand for an Int32 buffer's data. */
  ints(...values: number[]): Data {
    return this.buffer(Int32Array.from(values)).data;
  }

  /** Frees every buffer made so far. */
  release(): void {
    for (const buffer of this.#buffers) buffer.free();
    this.#buffers.clear();
  }

  /** A signal between ranks that the library does not see. Every rank must ask for it alike. */
  flag() {
    const [flags, index] = [this.#options.flags, this.#flagsUsed++];
    return {
      raise() {
        Atomics.store(flags, index, 1);
        Atomics.notify(flags, index);
      },
      wait: (what: string) => expect(Atomics.wait(flags, index, 0, 30_000) !== "timed-out", what),
    };
  }

  get ranks(): number[] {
    return range(this.size);
  }
}
