// What a report adds to a call: where its request began, and on which communicator.

import { callSite } from "../runtime/call_site.ts";
import type { Origin } from "../runtime/task.ts";
import { siteOf } from "./sites.ts";
import type { UserCall } from "./user_call.ts";

/** Where the program made a communicator, or the object that keeps it. */
export class Birthplace {
  noun = "communicator";
  readonly #stack: Error;

  constructor(stack: Error) {
    this.#stack = stack;
  }

  /** Empty for the world, and for what the call at `site` has made for itself. */
  describe(site: string): string {
    const made = callSite(this.#stack);
    return made === "" || made === site ? "" : `, on the ${this.noun} made${made}`;
  }
}

export class CallOrigin implements Origin {
  constructor(readonly call: UserCall, readonly birthplace: Birthplace) {}

  started(): string {
    return this.call.givesRequest ? siteOf(this.call.stack) : "";
  }

  remark(site: string): string {
    const started = this.started();
    return (started && started !== site ? `, started${started}` : "") +
      this.birthplace.describe(started || site);
  }
}
