// A rank that is blocked inside libmpi can do nothing else. So it writes down its call, for the
// launching thread to warn of a stall, and to keep out of the library meanwhile.

import { ANY, describeMatch } from "../../calls/channel.ts";
import { describeCall } from "../../calls/signature.ts";
import { after } from "../../core/timers.ts";
import { suggestCheck } from "../../runtime/warnings.ts";
import type { Tenant } from "../backend.ts";

/** The calls that have no signature, by a word that no signature has. */
export const SEND = 2 ** 32, RECV = SEND + 1, LEAVE = SEND + 2, ACCESS = SEND + 3;

const IS_INSIDE = 0, CALLS = 1, WORD = 2, LENGTH_OR_PEER = 3, TAG = 4;

export class Blocking {
  constructor(readonly record: Float64Array = new Float64Array(new SharedArrayBuffer(40))) {}

  enter(word: number, lengthOrPeer = 0, tag: number = ANY): void {
    const { record } = this;
    record[CALLS]!++;
    record[WORD] = word;
    record[LENGTH_OR_PEER] = lengthOrPeer;
    record[TAG] = tag;
    record[IS_INSIDE] = 1;
  }

  leave(): void {
    this.record[IS_INSIDE] = 0;
  }

  get isInside(): boolean {
    return this.record[IS_INSIDE] !== 0;
  }

  #describe(): string {
    const [word = 0, length = 0, tag = 0] = this.record.subarray(WORD);
    if (word === SEND) return `send(dest ${length}, tag ${tag})`;
    if (word === ACCESS) return `a call on rank ${length}'s part of a window`;
    return word === RECV
      ? `recv(${describeMatch(length, tag)})`
      : describeCall({ word, length, detail: 0 });
  }

  /** Warns once of each call that lasts `stall` ms. It counts ticks, so a suspension adds none. */
  watch(rank: number, setup: Tenant["setup"], isOver: () => boolean): void {
    const { stall } = setup;
    if (stall === Infinity) return;
    const TICKS = 8, { record } = this;
    const look = (seen: number | undefined, ticks: number) => {
      if (isOver()) return;
      const call = this.isInside && record[WORD] !== LEAVE ? record[CALLS] : undefined;
      ticks = call !== undefined && call === seen ? ticks + 1 : 0;
      if (ticks === TICKS) {
        const what = `has waited for ${stall / 1000} s in ${this.#describe()}${
          suggestCheck(setup)
        }`;
        console.warn(`mpi4deno: warning: rank ${rank} ${what}`);
      }
      after(stall / TICKS, () => look(call, ticks));
    };
    look(undefined, 0);
  }
}
