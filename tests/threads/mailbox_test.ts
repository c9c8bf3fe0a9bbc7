import { assertEquals } from "@std/assert";
import { ANY } from "../../src/calls/channel.ts";
import { Mailbox } from "../../src/backends/threads/mailbox.ts";
import { Random } from "../support/random.ts";

const matches = (receive, message) =>
  [ANY, message.from].includes(receive.from) && [ANY, message.tag].includes(receive.tag);

function takeFirst(list, test) {
  const index = list.findIndex(test);
  return index < 0 ? undefined : list.splice(index, 1)[0];
}

Deno.test("a Mailbox matches as two lists searched from the front would", () => {
  for (const [seed, tags] of [[1, 1], [2, 3], [3, 400]]) {
    const random = new Random(seed), mailbox = new Mailbox(), messages = [], receives = [];
    for (let cell = 1; cell <= 20_000; cell++) {
      const from = random.int(0, 2), tag = random.int(0, tags);
      if (random.chance(0.05) && receives.length > 0) {
        mailbox.removeReceive(receives.splice(random.int(0, receives.length - 1), 1)[0]);
      } else if (random.chance(0.5)) {
        const expected = takeFirst(receives, (receive) => matches(receive, { from, tag }));
        assertEquals(mailbox.takeReceive(from, tag)?.id, expected?.id);
        if (expected) continue;
        mailbox.addArrival(cell, from, tag);
        messages.push({ cell, from, tag });
      } else {
        const wild = (value) => random.chance(0.2) ? ANY : value;
        const receive = { id: cell, from: wild(from), tag: wild(tag) };
        const arrival = mailbox.findArrival(receive.from, receive.tag);
        assertEquals(arrival?.cell, takeFirst(messages, (m) => matches(receive, m))?.cell);
        if (arrival) mailbox.removeArrival(arrival);
        else {
          mailbox.addReceive(receive);
          receives.push(receive);
        }
      }
      assertEquals(mailbox.arrivals, messages.length);
    }
  }
});
