import { type Located, onHost } from "../../../core/buffers.ts";
import { totalOf } from "../../../core/counts.ts";
import {
  copyElements,
  type ElementType,
  OBJECT,
  type TypedArray,
} from "../../../core/element_types.ts";
import { fillIdentity, type Reduction, REPRODUCIBLE_KEY } from "../../../core/reductions.ts";
import * as op from "../../../calls/operations.ts";
import { operationIn } from "../../../calls/signature.ts";
import type { Steps } from "../../../runtime/steps.ts";
import { setup } from "../../../runtime/rank_state.ts";
import { failJob } from "../../../runtime/job.ts";
import { DONE, type Task } from "../../../runtime/task.ts";
import { track, Transfer } from "../requests.ts";
import type { LibraryComm } from "../library_comm.ts";
import { MAX_COUNT } from "../datatypes.ts";
import { lend, takesDevicePointers } from "../device.ts";
import { job, libmpi, libraryError } from "../library.ts";
import { type Call, callOn, type Collectives } from "../../../calls/call.ts";
import type { MemoryPolicy } from "../../../cuda/policy.ts";
import { exchangeCounts, isExcused, lacksCounts } from "./counts.ts";
import { blockLength, comparesUnsigned, runFixed, sendBufferOf, startFixed } from "./fixed.ts";
import { Passage } from "./passage.ts";
import { needsOursError } from "./refusal.ts";
import { Layout, runVarying, startVarying } from "./varying.ts";

/** A blocking call of libmpi cannot time out, so under a timeout every call is nonblocking. */
const BLOCKS = setup.timeout === Infinity;

/** Whether all blocks have one length, which every rank knows. */
const hasEqualBlocks = ({ operation, output }: Call<Located>) =>
  operation.cut !== op.BY_COUNTS &&
  (!operation.varies || (operation.cut === op.EVENLY && !!output));

/** Whether it only carries out another call, such as `exactSum`. */
const isRenamed = ({ word, operation }: Call) => operationIn(word) !== operation;

export const asksToReproduce = ({ info }: MemoryPolicy): boolean =>
  info.get(REPRODUCIBLE_KEY) === "true";

export const isExtreme = ({ name }: Reduction) => name === "min" || name === "max";

/** libmpi's own collectives. It leaves to `next` the calls whose promises libmpi does not keep. */
export class MpiCollectives implements Collectives {
  readonly reproducible: boolean;
  readonly #channel: LibraryComm;
  readonly #next: Collectives;

  constructor(channel: LibraryComm, reproducible: boolean, next: Collectives) {
    this.#channel = channel;
    this.reproducible = reproducible;
    this.#next = next;
  }

  get reason(): string {
    const except = `, except float reductions, because of ${REPRODUCIBLE_KEY}`;
    return `the collectives of ${libmpi.version}${this.reproducible ? except : ""}; ${job.reason}`;
  }

  /** `allInPlace` says that every rank is known to have its input where its output goes. */
  start(call: Call, allInPlace = false): void {
    const blocks = call.blocking && BLOCKS, serves = this.#serves(call);
    const isPlain = serves && blocks === call.blocking && call.type !== OBJECT && !isRenamed(call);
    if (!isPlain || lacksCounts(call)) this.#checkPeers(call);
    const channel = this.#channel, equalBlocks = hasEqualBlocks(call);
    if (call.blocking) channel.order.drain();
    const isOneStep = serves && channel.order.isOpen && !this.#mustLearnCounts(call);
    const send = isOneStep ? sendBufferOf(call, channel.rank, allInPlace && blocks) : null;
    if (send === null) return call.follow(this.#steps(call, blocks));
    if (call.operation === op.GATHERV) channel.nextGatherv?.();
    const task = this.#pass(call, send, blocks, equalBlocks);
    if (task.done) return this.#finish(call);
    const end = () => task.failed ? call.reject(failJob(task.value)) : this.#finish(call);
    task.onDone = end;
  }

  #finish(call: Call): void {
    this.#mend(call);
    call.finish();
  }

  #mustLearnCounts(call: Call): boolean {
    return lacksCounts(call) && !isExcused(call, this.#channel);
  }

  /** Hands a call to libmpi. Its blocking functions never pair with their nonblocking twins. */
  #pass(call: Call, send: TypedArray | undefined, blocks: boolean, equalBlocks: boolean): Task {
    const channel = this.#channel, length = equalBlocks ? blockLength(call, channel.size) : 0;
    if (blocks) {
      const code = equalBlocks
        ? runFixed(call, channel, length, send)
        : runVarying(call, channel, send);
      if (code !== 0) throw libraryError(code, `complete ${call.describe()}`);
      return DONE;
    }
    const layout = equalBlocks ? undefined : new Layout();
    const code = layout
      ? startVarying(call, channel, send, layout)
      : startFixed(call, channel, length, send);
    return track(code, new Transfer(call, [send, call.output, layout]));
  }

  /** For a call that is not the library's call of the same name. */
  #checkPeers(call: Call): void {
    const channel = this.#channel;
    if (!channel.hasStrangers()) return;
    const refuse = (because: string) => needsOursError(call.describe(), because);
    if (call.type === OBJECT) throw refuse("they cannot read objects; pass buffers");
    if (call.blocking && !BLOCKS) throw refuse("it would not pair with theirs; set no timeout");
    if (!lacksCounts(call)) {
      throw refuse("libmpi cannot do it alone; use another type or operation");
    }
    if (!isExcused(call, channel)) throw refuse("they tell no counts; pass recvCounts or a target");
  }

  /** The call on device addresses, if it is one blocking call of libmpi that touches no buffer here. */
  lent(located: Call<Located>): Call | undefined {
    if (!BLOCKS || !takesDevicePointers() || !hasEqualBlocks(located)) return undefined;
    if (located.operation === op.EXSCAN || located.reduction?.family === "logical") {
      return undefined;
    }
    const [input, output] = [located.input, located.output].map((buffer) =>
      !buffer || onHost(buffer) ? buffer : lend(buffer)
    );
    const call = callOn(located, input, output);
    const fits = this.#serves(call) && sendBufferOf(call, this.#channel.rank, false) !== null;
    return fits ? call : undefined;
  }

  runOnDevice(located: Call<Located>): boolean {
    const call = this.lent(located);
    if (call) this.start(call);
    return call !== undefined;
  }

  *#steps(call: Call, blocking: boolean): Steps {
    const channel = this.#channel, { order } = channel;
    const isOneStep = order.isOpen && !this.#mustLearnCounts(call) && this.#serves(call);
    using turn = isOneStep ? undefined : order.takeTurn();
    using passage = new Passage(channel, call, blocking);
    const equalBlocks = hasEqualBlocks(call);
    if (turn?.begun) yield turn.begun;
    if (this.#mustLearnCounts(call)) yield* exchangeCounts(passage);
    if (!this.#serves(call)) {
      if (channel.openParts) yield* channel.openParts(call);
      const inner = callOn(call, call.input, call.output);
      this.#next.start(inner);
      turn!.pass();
      return yield inner;
    }
    let send = sendBufferOf(call, channel.rank, false);
    if (send === null) {
      copyElements(send = passage.array(call.type, call.input!.length), call.input!);
    }
    const task = this.#pass(call, send, blocking, equalBlocks);
    turn?.pass();
    yield task;
    this.#mend(call);
  }

  /** Whether libmpi gives the promised result. All ranks reach the same answer. */
  #serves(call: Call): boolean {
    const { operation, reduction, type } = call, { size } = this.#channel;
    if (!operation.carriesData || operation === op.BCAST) return call.length <= MAX_COUNT;
    if (operation.folds) return this.reduces(reduction!, type) && call.length <= MAX_COUNT;
    if (operation === op.ALLGATHERV) return totalOf(call.recvCounts ?? []) <= MAX_COUNT;
    if (operation.varies && (operation !== op.SCATTER || !call.output)) return true;
    return blockLength(call, size) * size <= MAX_COUNT;
  }

  /** Libraries disagree on how narrow integers overflow, and MPI has no logic on floats. */
  reduces(reduction: Reduction, type: ElementType): boolean {
    if (reduction.family === "user" || type.bytes < 4) return false;
    if (type.family === "float") return !this.reproducible && reduction.family !== "logical";
    return type.family === "signed" || !isExtreme(reduction) || comparesUnsigned();
  }

  /** Fills in what MPI leaves undefined or unchanged. */
  #mend({ operation, reduction, output, type }: Call): void {
    if (!operation.folds || !reduction || !output) return;
    if (operation === op.EXSCAN && this.#channel.rank === 0) {
      fillIdentity(output, reduction, type);
    } else if (reduction.family === "logical") toZeroOrOne(output);
  }
}

/** A result of one operand is that operand, whatever its value. */
function toZeroOrOne(array: TypedArray): void {
  const one = array.BYTES_PER_ELEMENT === 8 ? 1n : 1;
  for (let i = 0; i < array.length; i++) if (array[i]) array[i] = one;
}
