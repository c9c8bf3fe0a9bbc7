import type { Received } from "../calls/channel.ts";
import { Task } from "../runtime/task.ts";
import { clock, type Time } from "./clock.ts";
import type { UserCall } from "./user_call.ts";

/** A synchronous send that ends only with its receipt, and so knows what its receiver knew. */
export class ReceiptedSend extends Task<void> {
  readonly #send: Task<void>;

  constructor(send: Task<void>, receipt: Task<Received>, call: UserCall) {
    super();
    this.#send = send;
    const settle = () => {
      const failed = [send, receipt].find((task) => task.failed);
      if (failed) return void this.reject(failed.value);
      if (!send.done || !receipt.done) return;
      call.whenSeen(() => clock.learn(receipt.result().data as Time));
      this.resolve();
    };
    for (const task of [send, receipt]) if (!task.done) task.onDone = settle;
    settle();
  }

  describe(): string {
    return this.#send.describe();
  }

  override buffers(): ArrayBufferView[] {
    return this.#send.buffers();
  }
}
