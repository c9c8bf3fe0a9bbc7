// What `submit` puts in line.

import type { MpiError } from "../core/errors.ts";
import { abortedError, Batch, type Request } from "./batch.ts";
import type { Payload, PayloadReader } from "./payload.ts";
import type { Scheduler } from "./scheduler.ts";
import { onAbort } from "./signals.ts";

export class SingleTask extends Batch {
  readonly start = undefined;
  readonly #resolve: (value: unknown) => void;
  readonly #reject: (error: unknown) => void;
  #unlisten: (() => void) | undefined;

  constructor(
    request: Request,
    payload: Payload,
    resolve: (value: unknown) => void,
    reject: (error: unknown) => void,
  ) {
    super(request, 1, payload);
    this.#resolve = resolve;
    this.#reject = reject;
  }

  obey(signal: AbortSignal, scheduler: Scheduler): void {
    this.#unlisten = onAbort(signal, () => {
      scheduler.stopGroup(this.group, this.id);
      scheduler.giveUp(this, this.open);
      this.#reject(abortedError(`Task ${this.request.name}`, signal));
      this.onOver();
      scheduler.advance();
    });
  }

  onResults(_first: number, _count: number, values: PayloadReader): void {
    this.#resolve(values.next());
  }

  onFailure(_item: number, error: MpiError): void {
    this.#reject(error);
  }

  onOver(): void {
    this.#unlisten?.();
  }
}
