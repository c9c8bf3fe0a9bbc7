import { PlainTask, type Task } from "../../../runtime/task.ts";
import type { MpiChannel } from "../channel.ts";
import { check } from "../library.ts";
import { track, Transfer } from "../requests.ts";
import type { Call } from "../../../calls/call.ts";
import { Scratch } from "../../../calls/scratch.ts";

const DONE = new PlainTask<void>("a collective").resolve();

/** One call on its way through libmpi, with its temporaries. */
export class Passage extends Scratch {
  readonly channel: MpiChannel;
  readonly call: Call;
  /** Whether to use libmpi's blocking functions. They never pair with their nonblocking twins. */
  readonly blocking: boolean;

  constructor(channel: MpiChannel, call: Call, blocking: boolean) {
    super();
    this.channel = channel;
    this.call = call;
    this.blocking = blocking;
  }

  /** The task of a function that returned `code`. It keeps `held` and the call's buffers alive. */
  taskFor(code: number, ...held: unknown[]): Task<void> {
    if (!this.blocking) return track(code, new Transfer(this.call, held));
    if (code !== 0) check(code, `complete ${this.call.describe()}`);
    return DONE;
  }
}
