import { ANY } from "../../../calls/channel.ts";
import { copyOf, ELEMENT_TYPES } from "../../../core/element_types.ts";
import { At, type Frame } from "./frame.ts";
import { Line } from "./line.ts";
import { type Arrival, discard, type Receive } from "./receive.ts";

/** Stands for the data's tag in a frame that holds its data. */
export const IN_FRAME = 0;

/** The message that a frame announces. Its data is still the frame's. */
export function arrivalOf(frame: Frame): Arrival {
  const { ints } = frame, type = ELEMENT_TYPES[ints[At.Word]!]!, dataTag = ints[At.Detail]!;
  const isShort = dataTag === IN_FRAME;
  const count = isShort ? ints[At.Bytes]! >> type.shift : frame.length;
  return {
    source: ints[At.Source]!,
    tag: ints[At.Label]!,
    type,
    count,
    data: isShort ? frame.part(0, type, count) : undefined,
    from: ints[At.From]!,
    dataTag,
  };
}

/** Matches messages with receives, each in the order of their coming. */
export class Mailbox {
  readonly #arrivals = new Line<Arrival>();
  readonly #receives = new Line<Receive>();

  /** Gives a message to the receive that waits for it, and says whether there was one. */
  offer(arrival: Arrival): boolean {
    const place = this.#receives.firstMatching(arrival.source, arrival.tag);
    if (place !== undefined) this.#receives.remove(place).take(arrival, true);
    return place !== undefined;
  }

  keep(arrival: Arrival): void {
    arrival.data &&= copyOf(arrival.data, arrival.type);
    this.#arrivals.add(arrival);
  }

  post(receive: Receive): Receive {
    const place = this.#arrivals.firstMatchedBy(receive.source, receive.tag);
    if (place !== undefined) receive.take(this.#arrivals.remove(place), false);
    else receive.waiting = (receive.line = this.#receives).add(receive);
    return receive;
  }

  peek(source: number, tag: number): Arrival | undefined {
    return this.#arrivals.firstMatchedBy(source, tag)?.item;
  }

  /** Drops the messages that wait, and describes each. */
  *drop(): Generator<string> {
    for (let place; (place = this.#arrivals.firstMatchedBy(ANY, ANY));) {
      yield discard(this.#arrivals.remove(place));
    }
  }
}
