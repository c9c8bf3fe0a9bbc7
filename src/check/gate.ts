// Before each collective the ranks meet in a short round of the checker's. It makes every call wait
// for all ranks, as it may on another library, and it carries their clocks.

import { Call, type Collectives } from "../calls/call.ts";
import { ALLREDUCE, GATE, ROOT } from "../calls/operations.ts";
import { AVERAGED, BUNDLED, NONE, packWord } from "../calls/signature.ts";
import type { Located } from "../core/buffers.ts";
import { INT32 } from "../core/element_types.ts";
import { builtinReduction } from "../core/reductions.ts";
import { complete } from "../runtime/wait.ts";
import { clock } from "./clock.ts";
import { type Birthplace, CallOrigin } from "./origins.ts";
import { current } from "./user_call.ts";

const MAX = builtinReduction("max")!;

export class GatedCollectives implements Collectives<Located> {
  /** A blocking call's gate has ended before the next begins. */
  #spareTimes: Int32Array | undefined;

  constructor(
    readonly next: Collectives<Located>,
    readonly rank: number,
    readonly birthplace?: Birthplace,
  ) {}

  start(call: Call<Located>): void {
    const { operation, blocking, root } = call, now = clock.now(), isRoot = root === this.rank;
    const times = blocking
      ? this.#spareTimes ??= new Int32Array(now.length)
      : new Int32Array(now.length);
    // Only the flow of the call's own data orders anything in a run without the checker.
    times.set(operation.sources !== ROOT || isRoot ? now : clock.zero);
    const learns = !operation.toRoot || isRoot;

    const gate = new Call<Located>(ALLREDUCE, blocking, INT32, NONE);
    gate.word = packWord(GATE, blocking, INT32, MAX.code, root);
    gate.detail = call.word & 0xffff | call.detail & (AVERAGED | BUNDLED);
    gate.length = call.length;
    gate.reduction = MAX;
    gate.input = gate.output = times;
    gate.inputLength = times.length;
    gate.isOwn = true;
    gate.origin = call.origin = this.birthplace && new CallOrigin(current.call, this.birthplace);
    // A file's calls meet in collectives of other names.
    const { name } = current.call;
    if (name.startsWith("file.")) gate.describe = () => `${name}()`;
    this.next.start(gate);
    if (blocking) {
      complete(gate);
      if (learns) clock.learn(times);
    } else if (learns) {
      const user = current.call, learn = () => user.whenSeen(() => clock.learn(times));
      if (gate.done) learn();
      else gate.onDone = learn;
    }
    // A communicator's calls run one after the other, so a nonblocking one waits behind its gate.
    this.next.start(call);
  }
}
