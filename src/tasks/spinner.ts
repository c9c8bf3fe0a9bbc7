// Waiting in place for a moment, which beats sleeping only while the other side has a core to run on.

const HAS_SPARE_CORE = navigator.hardwareConcurrency > 1;
/** After spins in vain, up to this many chances to spin are passed over. */
const MOST_ABSTENTIONS = 64;

export class Spinner {
  readonly #ms: number;
  readonly #hasCome: () => boolean;
  #abstentions = 0;
  #penalty = 0;

  constructor(ms: number, hasCome: () => boolean) {
    this.#ms = ms;
    this.#hasCome = hasCome;
  }

  /** Uses up a chance to spin, and says whether it is one to take. */
  isWorthTrying(): boolean {
    if (this.#abstentions === 0) return HAS_SPARE_CORE;
    this.#abstentions--;
    return false;
  }

  /** Says whether what it waits for has come. */
  spin(): boolean {
    let hasCome = this.#hasCome();
    // That says nothing of whether spinning pays.
    if (hasCome) return true;
    for (const end = performance.now() + this.#ms; !hasCome && performance.now() < end;) {
      hasCome = this.#hasCome();
    }
    // The first few in a row may only have met a sleeper.
    this.#abstentions = hasCome ? 0 : this.#penalty >> 2;
    this.#penalty = hasCome ? 0 : Math.min(4 * MOST_ABSTENTIONS, 2 * this.#penalty || 1);
    return hasCome;
  }
}
