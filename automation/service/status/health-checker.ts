/** Reads the health of an environment's manifests when something suggests that it has changed. */
import { mapValues, omitBy } from "es-toolkit/object";
import { reasonOf } from "../../../components/core/errors.ts";
import { isWell } from "../../plan/environment-state.ts";
import type { Context } from "../context.ts";
import { backoffMs } from "../schedule.ts";
import { Timers } from "../timers.ts";
import type { JobOf, Jobs } from "../workers/jobs.ts";

/** Reading health may run commands in pods, so a rollout's many events are taken together. */
const GATHER_MS = 2_000;
const LIMIT_MS = 120_000;
/** Slow brokers, of any environment, hold a read up for long. Losses alone are looked for beside it, this often. */
const LOSS_CHECK_MS = 10_000;

export type Healths = ReturnType<Jobs["health"]>;
type Basis = Pick<JobOf<"health">, "root" | "identities">;

export class HealthChecker {
  readonly #environment: string;
  readonly #context: Context;
  readonly #basisOf: () => Basis | undefined;
  readonly #report: (healths: Healths, unread?: string[]) => void;
  readonly #stop = new AbortController();
  #due = new Set<string>();
  /** Those that were applied while they were being read. */
  readonly #overtaken = new Set<string>();
  readonly #unwell = new Set<string>();
  #rounds = 0;
  readonly #timers = new Timers(this.#stop.signal);
  #passes = 0;
  #busy = false;
  #isUnwatched = () => false;

  constructor(
    environment: string,
    context: Context,
    basisOf: () => Basis | undefined,
    report: (healths: Healths, unread?: string[]) => void,
  ) {
    [this.#environment, this.#context, this.#basisOf, this.#report] = [environment, context, basisOf, report];
  }

  request(ids: Iterable<string>, afterMs = GATHER_MS): void {
    for (const id of ids) this.#due.add(id);
    if (this.#due.size === 0 || this.#busy) return;
    this.#busy = true;
    this.#timers.set("read", afterMs, () => void this.#context.queues.health.add(() => this.#read()));
    this.lookForLosses();
  }

  /** Claims are watched only after a pass, for which a service that has just started may wait long. */
  lookForLosses(isUnwatched = this.#isUnwatched): void {
    this.#isUnwatched = isUnwatched;
    if (this.#timers.has("losses") || !this.#mayMissLosses) return;
    const { queues, log } = this.#context;
    this.#timers.set("losses", LOSS_CHECK_MS, () => {
      void queues.losses
        .add(() => this.#findLosses())
        .catch((error: unknown) =>
          log.debug({ environment: this.#environment, reason: reasonOf(error) }, "losses were not looked for"),
        )
        .then(() => this.lookForLosses());
    });
  }

  get #mayMissLosses(): boolean {
    return this.#busy || this.#isUnwatched();
  }

  async #findLosses(): Promise<void> {
    const [environment, root, passes] = [this.#environment, this.#basisOf()?.root, this.#passes];
    if (root === undefined || !this.#mayMissLosses) return;
    const stop = AbortSignal.any([this.#stop.signal, AbortSignal.timeout(LIMIT_MS)]);
    const losses = await this.#context.pool.run("losses", { root, environment }, { stop, graceMs: 0 });
    if (passes !== this.#passes) return;
    for (const id of Object.keys(losses)) this.#overtaken.add(id);
    this.#report(mapValues(losses, (health) => ({ ...health, makesBackups: false })));
  }

  /** A pass has ended. A read that is under way is not believed for what it applied. */
  applied(ids: string[]): void {
    for (const id of ids) this.#overtaken.add(id);
    this.#passes++;
  }

  stop(): void {
    this.#stop.abort();
  }

  async #read(): Promise<void> {
    const { pool, log, intervalMs } = this.#context;
    const [environment, basis, ids] = [this.#environment, this.#basisOf(), [...this.#due]];
    this.#due = new Set();
    this.#overtaken.clear();
    const stop = AbortSignal.any([this.#stop.signal, AbortSignal.timeout(LIMIT_MS)]);
    try {
      const healths = basis ? await pool.run("health", { ...basis, environment, ids }, { stop, graceMs: 0 }) : {};
      for (const id of [...ids, ...Object.keys(healths)])
        this.#unwell[id in healths && !isWell({ health: healths[id]!.state }) ? "add" : "delete"](id);
      this.#report(omitBy(healths, (_health, id) => this.#overtaken.has(id)) as Healths);
    } catch (error) {
      for (const id of ids) this.#unwell.add(id);
      if (!this.#stop.signal.aborted) log.debug({ environment, reason: reasonOf(error) }, "health was not read");
      this.#report({}, ids);
    }
    this.#busy = false;
    if (this.#due.size === 0 && !this.#isUnwatched()) this.#timers.set("losses", 0);
    this.#rounds = this.#unwell.size > 0 ? this.#rounds + 1 : 0;
    // No watch shows a broker's own recovery, or a cloud's.
    const again = this.#rounds > 0 ? () => this.request(this.#unwell) : undefined;
    this.#timers.set("again", backoffMs(this.#rounds, intervalMs, Math.random()), again);
    this.request([]);
  }
}
