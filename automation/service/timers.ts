/** Timers by name. Setting one again replaces it, and all end with `signal`. */
export class Timers {
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #signal: AbortSignal;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
    signal.addEventListener("abort", () => this.#timers.forEach(clearTimeout));
  }

  has(name: string): boolean {
    return this.#timers.has(name);
  }

  /** Without `act`, it only ends the timer. */
  set(name: string, ms: number, act?: () => void): void {
    clearTimeout(this.#timers.get(name));
    this.#timers.delete(name);
    if (!act || this.#signal.aborted) return;
    const fire = () => (this.#timers.delete(name), act());
    this.#timers.set(name, setTimeout(fire, Math.min(ms, 2 ** 31 - 1)));
  }
}
