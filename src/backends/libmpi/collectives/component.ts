import { type Located, onHost } from "../../../core/buffers.ts";
import { totalOf } from "../../../core/counts.ts";
import { copyElements, type ElementType, type TypedArray } from "../../../core/element_types.ts";
import { fillIdentity, type Reduction, REPRODUCIBLE_KEY } from "../../../core/reductions.ts";
import * as op from "../../../calls/operations.ts";
import type { Steps } from "../../../runtime/steps.ts";
import { setup } from "../../../runtime/rank_state.ts";
import type { Task } from "../../../runtime/task.ts";
import type { LibraryComm } from "../library_comm.ts";
import { MAX_COUNT } from "../datatypes.ts";
import { lend, takesDevicePointers } from "../device.ts";
import { libmpi, libraryError } from "../library.ts";
import { type Call, callOn, type Collectives } from "../../../calls/call.ts";
import type { Offer } from "../../../calls/channel.ts";
import type { MemoryPolicy } from "../../../cuda/policy.ts";
import { exchangeCounts, lacksCounts } from "./counts.ts";
import { blockLength, comparesUnsigned, runFixed, sendBufferOf, startFixed } from "./fixed.ts";
import { Passage } from "./passage.ts";
import { startVarying } from "./varying.ts";

/** A blocking call of libmpi cannot time out, so under a timeout every call is nonblocking. */
const BLOCKS = setup.timeout === Infinity;

/** libmpi's own collectives. It leaves to `next` the calls whose promises libmpi does not keep. */
export function offerLibrary(channel: LibraryComm, policy: MemoryPolicy, next: Collectives): Offer {
  const reproducible = policy.info.get(REPRODUCIBLE_KEY) === "true";
  const except = reproducible ? `, except float reductions, because of ${REPRODUCIBLE_KEY}` : "";
  return {
    reason: `the collectives of ${libmpi.version}${except}`,
    collectives: new MpiCollectives(channel, reproducible, next),
  };
}

/** Whether all blocks have one length, which every rank knows. */
const hasEqualBlocks = ({ operation, output }: Call<Located>) =>
  operation.cut !== op.BY_COUNTS &&
  (!operation.varies || (operation.cut === op.EVENLY && !!output));

const isExtreme = ({ name }: Reduction) => name === "min" || name === "max";

class MpiCollectives implements Collectives {
  readonly #channel: LibraryComm;
  readonly #reproducible: boolean;
  readonly #next: Collectives;

  constructor(channel: LibraryComm, reproducible: boolean, next: Collectives) {
    this.#channel = channel;
    this.#reproducible = reproducible;
    this.#next = next;
  }

  start(call: Call): void {
    const blocks = call.blocking && BLOCKS;
    if (call.blocking) this.#channel.order.drain();
    const isOneCall = blocks && hasEqualBlocks(call) && this.#serves(call);
    const send = isOneCall ? sendBufferOf(call, this.#channel.rank, true) : null;
    if (send === null) return call.follow(this.#steps(call, blocks));
    this.#runWith(call, send);
    call.finish();
  }

  #runWith(call: Call, send: TypedArray | undefined): void {
    const channel = this.#channel;
    const code = runFixed(call, channel, blockLength(call, channel.size), send);
    if (code !== 0) throw libraryError(code, `complete ${call.describe()}`);
    this.#mend(call);
  }

  /** Takes the calls that are one blocking call of libmpi, in which no buffer is touched here. */
  runOnDevice(located: Call<Located>): boolean {
    if (!BLOCKS || !takesDevicePointers() || !hasEqualBlocks(located)) return false;
    if (located.operation === op.EXSCAN || located.reduction?.family === "logical") return false;
    const [input, output] = [located.input, located.output].map((buffer) =>
      !buffer || onHost(buffer) ? buffer : lend(buffer)
    );
    const call = callOn(located, input, output);
    const send = this.#serves(call) ? sendBufferOf(call, this.#channel.rank, true) : null;
    if (send === null) return false;
    this.#channel.order.drain();
    this.#runWith(call, send);
    return true;
  }

  *#steps(call: Call, blocking: boolean): Steps {
    const channel = this.#channel, { order } = channel;
    const isOneStep = order.isOpen && !lacksCounts(call) && this.#serves(call);
    using turn = isOneStep ? undefined : order.takeTurn();
    using passage = new Passage(channel, call, blocking);
    const equalBlocks = hasEqualBlocks(call);
    if (turn?.begun) yield turn.begun;
    if (lacksCounts(call)) yield* exchangeCounts(passage);
    if (!this.#serves(call)) {
      yield* channel.openParts(call);
      const inner = callOn(call, call.input, call.output);
      this.#next.start(inner);
      turn!.pass();
      return yield inner;
    }
    const tasks = this.#start(passage, equalBlocks);
    turn?.pass();
    yield* tasks;
    this.#mend(call);
  }

  #start(passage: Passage, equalBlocks: boolean): Iterable<Task> {
    const { call, channel, blocking } = passage;
    let send = sendBufferOf(call, channel.rank, blocking);
    if (send === null) {
      copyElements(send = passage.array(call.type, call.input!.length), call.input!);
    }
    if (!equalBlocks) return startVarying(passage, send);
    const length = blockLength(call, channel.size);
    return [passage.taskFor((blocking ? runFixed : startFixed)(call, channel, length, send), send)];
  }

  /** Whether libmpi gives the promised result. All ranks reach the same answer. */
  #serves(call: Call): boolean {
    const { operation, reduction, type } = call, { size } = this.#channel;
    if (!operation.carriesData || operation === op.BCAST) return call.length <= MAX_COUNT;
    if (operation.folds) return this.#reduces(reduction!, type) && call.length <= MAX_COUNT;
    if (operation === op.ALLGATHERV) return totalOf(call.recvCounts!) <= MAX_COUNT;
    if (operation.varies && operation !== op.SCATTER) return true;
    return blockLength(call, size) * size <= MAX_COUNT;
  }

  /** Libraries disagree on how narrow integers overflow, and MPI has no logic on floats. */
  #reduces(reduction: Reduction, type: ElementType): boolean {
    if (reduction.family === "user" || type.bytes < 4) return false;
    if (type.family === "float") return !this.#reproducible && reduction.family !== "logical";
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
