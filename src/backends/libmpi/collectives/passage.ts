import { DONE, type Task } from "../../../runtime/task.ts";
import type { LibraryComm } from "../library_comm.ts";
import { check } from "../library.ts";
import { track, Transfer } from "../requests.ts";
import type { Call } from "../../../calls/call.ts";
import { GATHERV } from "../../../calls/operations.ts";
import { Scratch } from "../../../calls/scratch.ts";

/** One call on its way through libmpi, with its temporaries. */
export class Passage extends Scratch {
  readonly channel: LibraryComm;
  readonly call: Call;
  /** Whether to use libmpi's blocking functions. They never pair with their nonblocking twins. */
  readonly blocking: boolean;
  /** For a gatherv, whether or not it has to exchange its counts. */
  readonly serial: number;

  constructor(channel: LibraryComm, call: Call, blocking: boolean) {
    super();
    this.channel = channel;
    this.call = call;
    this.blocking = blocking;
    this.serial = call.operation === GATHERV ? channel.nextGatherv?.() ?? 0 : 0;
  }

  /** The task of a function that returned `code`. It keeps `held` alive. */
  taskFor(code: number, ...held: unknown[]): Task<void> {
    if (!this.blocking) return track(code, new Transfer(this.call, held));
    if (code !== 0) check(code, `complete ${this.call.describe()}`);
    return DONE;
  }
}
