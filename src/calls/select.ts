import type { Located } from "../core/buffers.ts";
import type { Explanation } from "../core/reports.ts";
import type { MemoryPolicy } from "../cuda/policy.ts";
import { offerAccelerator } from "./accelerator/component.ts";
import { BasicCollectives } from "./basic/component.ts";
import type { Collectives } from "./call.ts";
import type { Channel, Offer } from "./channel.ts";

/** Lets a traced rank learn which component serves each call. */
export const selectionObserver: { onSelected?(name: string, collectives: Collectives): void } = {};

/** What serves one communicator's collectives. A component that declined is not in the chain. */
export interface Selection {
  readonly collectives: Collectives<Located>;
  /** By falling priority. */
  readonly components: Explanation["components"];
}

const BACKEND_COMPONENTS = {
  mpi: "the ranks are threads of one process",
  shared: "the ranks are separate processes",
};

/** Asks each component once whether it will serve. None communicates to decide. */
export function selectComponents(channel: Channel, policy: MemoryPolicy): Selection {
  const basic = new BasicCollectives(channel), own = channel.offer(policy, basic);
  const accelerator = offerAccelerator(channel, policy, own.collectives!);
  const offers: [string, Offer<Located> | Offer][] = [
    ["accelerator", accelerator],
    ...Object.entries(BACKEND_COMPONENTS).map(([name, reason]): [string, Offer] => [
      name,
      name === own.name ? own : { reason },
    ]),
    ["basic", { reason: "it has what the others leave to messages", collectives: basic }],
  ];
  const components = offers.map(([name, offer]) => {
    if (offer.collectives) selectionObserver.onSelected?.(name, offer.collectives as Collectives);
    return {
      name,
      selected: offer.collectives !== undefined,
      // The accelerator's reason takes work to find.
      get reason() {
        return offer.reason;
      },
    };
  });
  // Where the accelerator declines, the policy lets only host memory through.
  const collectives = accelerator.collectives ?? own.collectives as Collectives<Located>;
  return { collectives, components };
}
