import { Call } from "../calls/call.ts";
import { elementCount, type Located } from "../core/buffers.ts";
import { type ElementType, UINT8 } from "../core/element_types.ts";
import * as op from "../core/signature.ts";
import { NONE, OPERATION_NAMES, packWord } from "../core/signature.ts";
import type { Data } from "../memory/memory.ts";
import { StepsTask } from "../runtime/progress.ts";
import { checkData, checkDataType, checkIndex, checkOptions, checkSameType } from "./arguments.ts";
import type { Context } from "./context.ts";
import { Holds } from "./holds.ts";
import type { RootOptions } from "./options.ts";

const NONBLOCKING_NAMES = OPERATION_NAMES.map((name) => `i${name}`);

/** A collective call, together with the caller's own buffers and what it returns to them. */
export class UserCall extends Call<Located> {
  /** The method's name, for errors. */
  action = "";
  nonblocking = false;
  data: Data | undefined = undefined;
  result: Data | undefined = undefined;
  holds: Holds | undefined = undefined;
  /** A fault in the arguments that showed only once the call was under way. */
  refusal: Error | undefined = undefined;
  #inUse = false;

  /** Blocking calls never overlap, so they all share one description and allocate nothing. */
  static begin(context: Context, operation: number, nonblocking: boolean, options?: unknown) {
    const action = (nonblocking ? NONBLOCKING_NAMES : OPERATION_NAMES)[operation]!;
    context.enter(action);
    checkOptions(action, options);
    const call = nonblocking ? new UserCall() : blockingCall;
    // A call that threw has left its arguments behind.
    if (call.#inUse) call.clear();
    call.#inUse = true;
    call.action = action;
    call.nonblocking = nonblocking;
    call.operation = operation;
    return call;
  }

  /** Lets go of the caller's buffers. */
  clear(): void {
    this.#inUse = false;
    this.type = UINT8;
    this.length = this.detail = 0;
    this.root = NONE;
    this.input = this.output = undefined;
    this.data = this.result = undefined;
    this.sendCounts = this.recvCounts = undefined;
    this.reduction = this.allocate = undefined;
    this.refusal = undefined;
  }

  setRoot(context: Context, options: RootOptions | undefined): void {
    this.root = checkIndex(this.action, "root", options?.root, context.size - 1, 0);
  }

  /** Takes the caller's input, and returns its length. */
  setInput(context: Context, data: Data): number {
    this.type = checkDataType(this.action, "data", data);
    this.data = data;
    const length = elementCount(this.input = context.locate(this.action, data, this.type));
    if (length === 0) checkData(this.action, "data", data);
    return length;
  }

  /** Checks a buffer for the result, apart from its length. */
  locateResult(context: Context, name: string, buffer: Data): Located {
    if (buffer === this.data) return this.input!;
    checkSameType(this.action, name, checkData(this.action, name, buffer), this.type);
    return context.locate(this.action, buffer, this.type);
  }

  wrongLength(name: string, buffer: Located, length: number): RangeError {
    return new RangeError(
      `Cannot ${this.action}: ${name} has ${
        elementCount(buffer)
      } elements and the result has ${length}; make them equal`,
    );
  }

  /** Takes `into` for a result of `length` elements, or makes a new buffer of the input's kind. */
  setOutput(context: Context, into: Data | undefined, length: number): void {
    if (into === undefined) return void (this.output = this.allocateResult(context, length));
    this.result = into;
    const output = this.output = this.locateResult(context, "into", into);
    if (elementCount(output) !== length) throw this.wrongLength("into", output, length);
  }

  allocateResult(context: Context, length: number): Located {
    const [result, located] = context.policy.allocateLike(
      this.data!,
      this.input!,
      this.type,
      length,
    );
    this.result = result;
    return located;
  }

  /** Runs the call and returns its result, or starts it and returns a request. */
  execute(context: Context): unknown {
    this.sign(this.operation, this.type);
    if (this.nonblocking) return this.#start(context);
    context.number(this);
    context.selection.collectives.run(this);
    const outcome = this.#outcome();
    this.clear();
    return outcome;
  }

  /** Runs a blocking call on the library's own host arrays, under the given name and type. */
  runOnHost(context: Context, name: number, type: ElementType): void {
    this.sign(name, type);
    context.number(this);
    context.selection.hostCollectives.run(this as Call<Located> as Call);
  }

  sign(name: number, type: ElementType): void {
    this.word = packWord(name, this.nonblocking, type, this.reduction?.code ?? NONE, this.root);
  }

  #start(context: Context): unknown {
    const holds = this.holds ??= new Holds(), { input, output, type } = this;
    if (output) this.output = holds.output(this.result!, output, type);
    if (input) this.input = input === output ? this.output : holds.input(this.data!, input, type);
    const start = () => {
      context.number(this);
      return new StepsTask(context.selection.collectives.steps(this), this);
    };
    return context.request(holds, start, () => {
      if (this.output && !this.refusal) holds.deliver(this.output, elementCount(this.output));
      return this.#outcome();
    });
  }

  #outcome(): unknown {
    if (this.operation < op.SCATTER) return this.result;
    if (this.refusal) throw this.refusal;
    const data = this.result ?? this.output;
    if (this.operation === op.SCATTER || this.operation === op.SCATTERV) return data;
    return data && { data, counts: this.recvCounts };
  }
}

const blockingCall = new UserCall();
