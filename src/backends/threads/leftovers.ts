// Messages that were never received.

import { ANY } from "../../calls/channel.ts";
import { ELEMENT_TYPES, OBJECT } from "../../core/element_types.ts";
import { heap } from "../../runtime/heap.ts";
import { FROM, typeCodeOf } from "./cells.ts";
import { claimArrival } from "./engine.ts";
import { mailboxes } from "./mailbox.ts";
import { discard, envelopeOf } from "./receive.ts";

const { words } = heap;

function describeMessage(cell: number): string {
  const type = ELEMENT_TYPES[typeCodeOf(words[cell >> 2]!)]!;
  const { source, tag, byteLength } = envelopeOf(cell, words[cell + FROM >> 2]!);
  const what = type === OBJECT ? "an object" : `${type.name}[${byteLength / type.bytes}]`;
  return `${what} from rank ${source} with tag ${tag}`;
}

/** Drops the messages that have come to any mailbox, and describes each. */
export function* dropArrivals(): Generator<string> {
  let description = "";
  const accept = (cell: number) => {
    description = describeMessage(cell);
    discard(cell);
  };
  for (const [context, mailbox] of mailboxes) {
    while (claimArrival(mailbox, { from: ANY, tag: ANY, accept })) yield description;
    if (!mailbox.isOpen) mailboxes.delete(context);
  }
}
