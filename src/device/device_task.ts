import { watch } from "../runtime/progress.ts";
import { Task } from "../runtime/task.ts";
import { DEVICE_WAIT, type Marker } from "./stream.ts";

/** Ends when a stream has reached a marker, or at once without one. */
export class DeviceTask extends Task<void> {
  readonly #stopWatching: (() => void) | undefined;

  constructor(marker: Marker | undefined) {
    super();
    if (!marker) this.resolve();
    else this.#stopWatching = watch(() => this.#poll(marker));
  }

  describe(): string {
    return DEVICE_WAIT;
  }

  override resolve(value: void): this {
    this.#stopWatching?.();
    return super.resolve(value);
  }

  #poll(marker: Marker): boolean {
    try {
      if (marker.reached()) this.resolve();
    } catch (error) {
      this.reject(error);
    }
    return this.done;
  }
}
