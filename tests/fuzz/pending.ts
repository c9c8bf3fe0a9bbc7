import { MpiRequest } from "../../mod.ts";
import { pause } from "../conformance/context.ts";
import { labelled } from "../conformance/expect.ts";
import type { Random } from "../support/random.ts";

/** Ways to wait for requests. Each gives their results in order. */
const WAYS = [
  (requests) => requests.map((request) => request.wait()),
  (requests) => MpiRequest.waitAll(requests),
  (requests) => Promise.all(requests),
  (requests) => Array.fromAsync(requests),
  (requests) =>
    requests.map((request) => {
      while (!request.test()) pause(0.05);
      return request.wait();
    }),
  (requests) => {
    const results = new Map(), left = [...requests];
    while (left.length > 0) {
      const { index, value } = MpiRequest.waitAny(left);
      results.set(left.splice(index, 1)[0], value);
    }
    return requests.map((request) => results.get(request));
  },
];

/** A rank's requests, which it finishes in an order and a way of its own. */
export class PendingRequests {
  readonly #random: Random;
  #entries = [];

  constructor(random: Random) {
    this.#random = random;
  }

  add(request: MpiRequest, label: string | object, verify = (_result: unknown) => {}): void {
    this.#entries.push({ request, label, verify });
  }

  async finishSome(): Promise<void> {
    const random = this.#random;
    this.#entries = random.shuffled(this.#entries);
    const chosen = this.#entries.splice(0, 1 + random.logInt(this.#entries.length));
    const results = await random.pick(WAYS)(chosen.map(({ request }) => request));
    for (const [i, { label, verify }] of chosen.entries()) {
      await labelled(label, () => verify(results[i]));
    }
  }

  async finishAll(): Promise<void> {
    while (this.#entries.length > 0) await this.finishSome();
  }
}
