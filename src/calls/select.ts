import type { MemoryPolicy } from "../cuda/policy.ts";
import type { Located } from "../core/buffers.ts";
import type { Explanation } from "../core/reports.ts";
import { setup } from "../runtime/rank_state.ts";
import type { Channel } from "./channel.ts";
import { acceleratorComponent } from "./accelerator/component.ts";
import { BasicCollectives } from "./basic/component.ts";
import type { Collectives, Shortcuts } from "./call.ts";
import type { Component, Offer } from "./component.ts";
import { sharedComponent } from "../backends/threads/collectives/component.ts";

/** The components for host memory above `basic`, by rising priority. libmpi's replaces its entry. */
export const hostComponents: Map<string, Component> = new Map([
  ["shared", sharedComponent],
  ["mpi", () => ({ reason: "the ranks are threads of one process" })],
]);

/** Lets a traced rank learn which component serves each call. */
export const selectionObserver: { onSelected?(name: string, collectives: Collectives): void } = {};

/** What serves one communicator's collectives. A component that declined is in neither chain. */
export interface Selection {
  /** For a user's buffers. */
  readonly collectives: Collectives<Located>;
  /** For scalars, objects and the library's own data, which are never on a device. */
  readonly hostCollectives: Collectives;
  /** Those of `hostCollectives`. */
  readonly shortcuts: Shortcuts | undefined;
  /** By falling priority. */
  readonly components: Explanation["components"];
}

/** Asks each component once whether it will serve. */
export function selectComponents(channel: Channel, policy: MemoryPolicy): Selection {
  let host: Collectives = new BasicCollectives(channel);
  selectionObserver.onSelected?.("basic", host);
  const components = [{ name: "basic", selected: true, reason: "it has every collective" }];
  const record = <B extends Located>(name: string, offer: Offer<B>) => {
    const { collectives } = offer;
    components.unshift({
      name,
      selected: collectives !== undefined,
      // The accelerator's reason takes work to find.
      get reason() {
        return offer.reason;
      },
    });
    if (collectives) selectionObserver.onSelected?.(name, collectives as Collectives);
    return collectives;
  };
  for (const [name, component] of hostComponents) {
    host = record(name, component(channel, policy, host)) ?? host;
  }
  const accelerator = record("accelerator", acceleratorComponent(channel, policy, host));
  // Where the accelerator declines, the policy lets only host memory through.
  const collectives = accelerator ?? host as Collectives<Located>;
  // Shortcuts leave no record for a trace, nor for the report of a timeout.
  const isObserved = selectionObserver.onSelected !== undefined || setup.timeout !== Infinity;
  const shortcuts = isObserved ? undefined : host.shortcuts;
  return { collectives, hostCollectives: host, shortcuts, components };
}
