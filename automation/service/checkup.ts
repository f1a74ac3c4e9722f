/** Reads the health of an environment's manifests when something suggests that it has changed. */
import { reasonOf } from "../../components/kubernetes/errors.ts";
import type { Context } from "./context.ts";
import type { Jobs } from "./jobs.ts";
import { backoffMs } from "./schedule.ts";
import { isWell } from "./verdict.ts";

/** Reading health may run commands in pods, so a rollout's many events are taken together. */
const GATHER_MS = 2_000;
const LIMIT_MS = 120_000;

export class Checkup {
  readonly #environment: string;
  readonly #context: Context;
  readonly #rootOf: () => string | undefined;
  readonly #report: (healths: ReturnType<Jobs["health"]>) => void;
  readonly #stop = new AbortController();
  #due = new Set<string>();
  readonly #unwell = new Set<string>();
  #rounds = 0;
  #soon?: NodeJS.Timeout;
  #again?: NodeJS.Timeout;
  #busy = false;

  constructor(
    environment: string,
    context: Context,
    rootOf: () => string | undefined,
    report: (healths: ReturnType<Jobs["health"]>) => void,
  ) {
    [this.#environment, this.#context, this.#rootOf, this.#report] = [environment, context, rootOf, report];
  }

  request(ids: Iterable<string>, afterMs = GATHER_MS): void {
    for (const id of ids) this.#due.add(id);
    if (this.#due.size === 0 || this.#busy || this.#stop.signal.aborted) return;
    this.#busy = true;
    this.#soon = setTimeout(() => void this.#context.queues.health.add(() => this.#read()), afterMs);
  }

  stop(): void {
    this.#stop.abort();
    clearTimeout(this.#soon);
    clearTimeout(this.#again);
  }

  async #read(): Promise<void> {
    const { pool, log, intervalMs } = this.#context;
    const [environment, root, ids] = [this.#environment, this.#rootOf(), [...this.#due]];
    this.#due = new Set();
    const stop = AbortSignal.any([this.#stop.signal, AbortSignal.timeout(LIMIT_MS)]);
    try {
      const healths =
        root === undefined ? {} : await pool.run("health", { root, environment, ids }, { stop, graceMs: 0 });
      for (const id of ids)
        this.#unwell[id in healths && !isWell({ health: healths[id]!.state }) ? "add" : "delete"](id);
      this.#report(healths);
    } catch (error) {
      for (const id of ids) this.#unwell.add(id);
      if (!this.#stop.signal.aborted) log.debug({ environment, reason: reasonOf(error) }, "health was not read");
    }
    this.#busy = false;
    this.#rounds = this.#unwell.size > 0 ? this.#rounds + 1 : 0;
    clearTimeout(this.#again);
    // Pods are not watched, and a crash need not change what is.
    if (this.#rounds > 0 && !this.#stop.signal.aborted) {
      this.#again = setTimeout(() => this.request(this.#unwell), backoffMs(this.#rounds, intervalMs, Math.random()));
    }
    this.request([]);
  }
}
