// The one record of a collective call: its checked arguments, which every component takes, and the
// task that a rank waits for.

import { elementCount, type Located, onHost, overlapOffset, viewsAmong } from "../core/buffers.ts";
import { evenCounts, totalOf } from "../core/counts.ts";
import type { ElementType, TypedArray } from "../core/element_types.ts";
import type { Reduction } from "../core/reductions.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import type { Data } from "../memory/memory.ts";
import { type Steps, StepsTask } from "../runtime/steps.ts";
import { Task } from "../runtime/task.ts";
import { divide } from "./average.ts";
import {
  ALL,
  BEFORE_ITSELF,
  BY_COUNTS,
  type Operation,
  UP_TO_ITSELF,
  WHOLE,
} from "./operations.ts";
import { describeCall, NONE, type Signature } from "./signature.ts";

/** Whatever is carrying out a call that did not end as it started. */
export interface Driver {
  missingRanks(): number[];
  /** Releases what it holds for the call, which has failed. */
  abandon(call: Call<Located>): void;
}

/** What a call knows of the user's own buffers. The library's own calls have none. */
export interface Caller<B> {
  readonly policy: MemoryPolicy;
  /** The input as it was passed, whose kind a new result has, and where it was found. */
  readonly data: Data;
  readonly found: Located;
  /** Where the buffer that was passed for the result is. */
  readonly into: B | undefined;
}

/**
 * `input` is set on the ranks that supply data, and for a broadcast on all. `output` is set on the
 * ranks that get a result, once its length is known: until then a component must learn it, and call
 * `makeOutput`. The two may overlap in any way: see `overlapsBadly`.
 */
export class Call<B extends Located = TypedArray> extends Task implements Signature {
  declare word: number;
  declare length: number;
  declare detail: number;
  /** The algorithm to run. The name in `word` differs for objects and for making communicators. */
  declare operation: Operation;
  declare blocking: boolean;
  declare type: ElementType;
  declare root: number;
  declare reduction: Reduction | undefined;
  /** For "avg", what the sum is divided by, and else 0. */
  declare divisor: number;
  declare input: B | undefined;
  /** The length of `input`, which would take 7 ns to read again. */
  declare inputLength: number;
  declare output: B | undefined;
  /** How the input is cut, in the v-collectives and reduceScatter. */
  declare sendCounts: readonly number[] | undefined;
  /** The length of each rank's block, in the calls that give them. */
  declare recvCounts: readonly number[] | undefined;
  /** What the caller gets, if that is not `output` itself. */
  declare data: Data | undefined;
  /** Set only where a result may be other than a new typed array. */
  declare caller: Caller<B> | undefined;
  /** Whether its buffers are the library's own, as for a scalar, and so never on a device. */
  declare isOwn: boolean;
  /** Whether its input is posted whatever the thresholds, since some ranks will never read it. */
  declare staysShort: boolean;
  /** A fault in the arguments that showed only once the call was under way. */
  declare refusal: Error | undefined;
  declare driver: Driver | undefined;
  /** The call after it, in a component's queue. */
  declare next: Call<B> | undefined;

  constructor(operation: Operation, blocking: boolean, type: ElementType, root: number) {
    super();
    this.operation = operation;
    this.blocking = blocking;
    this.type = type;
    this.root = root;
    this.word = this.inputLength = 0;
    this.length = NONE;
    this.next = this.refusal = undefined;
    this.staysShort = false;
    this.clear();
  }

  /** Makes a call that has ended well ready for another use, and lets go of its buffers. */
  clear(): void {
    this.done = this.isOwn = false;
    this.detail = this.divisor = 0;
    this.value =
      this.reduction =
      this.input =
      this.output =
      this.data =
        undefined;
    this.sendCounts =
      this.recvCounts =
      this.caller =
      this.driver =
        undefined;
  }

  /** Takes `into` for a result of `length` elements, or makes a new buffer of the input's kind. */
  makeOutput(length: number): B {
    const { caller, type } = this;
    if (caller === undefined) return this.output = new type.array(length) as B;
    if (caller.into === undefined) {
      const [data, located] = caller.policy.allocateLike(caller.data, caller.found, type, length);
      this.data = data;
      return this.output = located as B;
    }
    if (elementCount(caller.into) === length) return this.output = caller.into;
    if (elementCount(caller.into) > length && this.operation.givesCounts) {
      this.data = this.data!.subarray(0, length);
      return this.output = caller.into.subarray(0, length) as B;
    }
    // The other ranks are already in the call, so it runs to its end before this one is told.
    this.refusal = this.wrongLength("into", caller.into, length);
    return this.output = new type.array(length) as B;
  }

  wrongLength(name: string, buffer: Located, length: number): RangeError {
    const { operation } = this, found = elementCount(buffer);
    return new RangeError(
      `Cannot ${
        this.blocking ? operation.name : operation.twin
      }: ${name} has ${found} elements and the result has ${length}; ${
        operation.givesCounts ? "pass a longer one" : "make them equal"
      }`,
    );
  }

  /** Ends the call, once its output is complete. */
  finish(): void {
    const data = this.data ?? this.output;
    if (this.divisor !== 0 && this.output !== undefined) divide(this.output, this.divisor);
    if (this.refusal !== undefined) this.reject(this.refusal);
    else if (!this.operation.givesCounts || data === undefined) this.resolve(data);
    else this.resolve({ data, counts: this.recvCounts });
  }

  /** Carries the call out by steps, and ends it when they end. */
  follow(steps: Steps): void {
    const task = new StepsTask(steps, this);
    const end = () => task.failed ? this.reject(task.value) : this.finish();
    if (task.done) return void end();
    task.onDone = end;
    this.driver = {
      missingRanks: () => task.missingRanks(),
      abandon: () => task.reject(this.value),
    };
  }

  override reject(error: unknown): this {
    if (this.done) return this;
    const { driver } = this;
    this.driver = undefined;
    // First, so that the request finds nothing using its buffers when it lets go of them.
    this.value = error;
    driver?.abandon(this);
    return super.reject(error);
  }

  describe(): string {
    return describeCall(this, this.root);
  }

  override buffers(): ArrayBufferView[] {
    return viewsAmong(this.input, this.output, this.caller?.into, this.data);
  }

  override missingRanks(): number[] {
    return this.driver?.missingRanks() ?? [];
  }
}

/** The collectives of one communicator. Components wrap each other behind this interface. */
export interface Collectives<B extends Located = TypedArray> {
  /** Starts a call, which ends now or during later progress. Only a blocking one may wait here. */
  start(call: Call<B>): void;
  /** For a library that takes device addresses: runs a blocking call on them, unless it says not. */
  runOnDevice?(call: Call<Located>): boolean;
}

/** The same call on other buffers. */
export function callOn(call: Call<Located>, input?: TypedArray, output?: TypedArray): Call {
  const { word, length, detail, reduction, inputLength, sendCounts, recvCounts } = call;
  const same = { word, length, detail, reduction, inputLength, sendCounts, recvCounts };
  const other = new Call(call.operation, call.blocking, call.type, call.root);
  return Object.assign(other, same, { input, output });
}

/** How a rank's input is cut, in the calls that cut it. */
export function cutOf(call: Call<Located>, size: number): readonly number[] {
  return call.sendCounts ?? evenCounts(call.inputLength, size);
}

/**
 * Whether the input must be copied before the output is written. Algorithms need to handle only two
 * overlaps: a reduction into its own input, and a gather whose input is its own block.
 */
export function overlapsBadly(call: Call, rank: number): boolean {
  const { input, operation, recvCounts } = call, output = call.output ?? call.caller?.into;
  if (!input || !output || operation.result === "data") return false;
  // Whoever passes scattered elements has seen to their overlap.
  if (!onHost(input) || !onHost(output)) return false;
  const offset = overlapOffset(input, output, call.type);
  if (offset === undefined) return false;
  if (operation.cut !== WHOLE || (operation.varies && !recvCounts)) return true;
  const own = operation.folds
    ? 0
    : recvCounts
    ? totalOf(recvCounts, rank)
    : rank * call.inputLength;
  return offset !== own * call.type.bytes;
}

/** For a reduction: where the elements that `rank` receives begin and end. */
export function resultRange(call: Call<Located>, rank: number): [number, number] {
  if (call.operation.toRoot && rank !== call.root) return [0, 0];
  if (call.operation.cut !== BY_COUNTS) return [0, call.inputLength];
  const begin = totalOf(call.sendCounts!, rank);
  return [begin, begin + call.sendCounts![rank]!];
}

/** One past the last rank whose input goes into the result of `rank`. */
export function sourcesEnd({ operation, root }: Call<Located>, rank: number, size: number): number {
  const { sources } = operation;
  if (sources === ALL) return size;
  return sources === UP_TO_ITSELF ? rank + 1 : sources === BEFORE_ITSELF ? rank : root + 1;
}
