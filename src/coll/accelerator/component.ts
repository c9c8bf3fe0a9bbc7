import type { Located } from "../../core/buffers.ts";
import type { Component } from "../component.ts";

export const acceleratorComponent: Component<Located> = (_channel, policy) => ({
  reason: `no accelerator memory is used: ${policy.reason}`,
});
