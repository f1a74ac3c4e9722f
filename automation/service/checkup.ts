/** Reads the health of an environment's manifests when something suggests that it has changed. */
import { mapValues, omitBy } from "es-toolkit/object";
import { reasonOf } from "../../components/kubernetes/errors.ts";
import { isWell } from "../environment-state.ts";
import type { Context } from "./context.ts";
import type { JobOf, Jobs } from "./jobs.ts";
import { backoffMs } from "./schedule.ts";

/** Reading health may run commands in pods, so a rollout's many events are taken together. */
const GATHER_MS = 2_000;
const LIMIT_MS = 120_000;
/** Slow brokers, of any environment, hold a read up for long. After this, losses alone are looked for beside it. */
const PATIENCE_MS = 8_000;

export type Healths = ReturnType<Jobs["health"]>;
type Basis = Pick<JobOf<"health">, "root" | "identities">;

export class Checkup {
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
  #soon?: NodeJS.Timeout;
  #again?: NodeJS.Timeout;
  #impatient?: NodeJS.Timeout;
  #applies = 0;
  #busy = false;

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
    if (this.#due.size === 0 || this.#stop.signal.aborted) return;
    this.#impatient ??= setTimeout(() => {
      this.#impatient = undefined;
      void this.findLosses(() => true);
    }, PATIENCE_MS);
    if (this.#busy) return;
    this.#busy = true;
    this.#soon = setTimeout(() => void this.#context.queues.health.add(() => this.#read()), afterMs);
  }

  /** Reports only what is lost. It is for when no watch would tell, or a read of health is slow. */
  async findLosses(isWanted: () => boolean): Promise<void> {
    const [environment, root, { pool, queues, log }] = [this.#environment, this.#basisOf()?.root, this.#context];
    if (root === undefined) return;
    const find = async () => {
      if (!isWanted()) return;
      const stop = AbortSignal.any([this.#stop.signal, AbortSignal.timeout(LIMIT_MS)]);
      const applies = this.#applies;
      const losses = await pool.run("losses", { root, environment }, { stop, graceMs: 0 });
      if (!isWanted() || applies !== this.#applies) return;
      for (const id of Object.keys(losses)) this.#overtaken.add(id);
      this.#report(mapValues(losses, (health) => ({ ...health, makesBackups: false })));
    };
    await queues.losses
      .add(find)
      .catch((error: unknown) => log.debug({ environment, reason: reasonOf(error) }, "losses were not looked for"));
  }

  /** A read that is under way is not believed for these. */
  applied(ids: string[]): void {
    for (const id of ids) this.#overtaken.add(id);
    this.#applies += ids.length;
  }

  stop(): void {
    this.#stop.abort();
    clearTimeout(this.#soon);
    clearTimeout(this.#impatient);
    clearTimeout(this.#again);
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
    if (this.#due.size === 0) this.#impatient = void clearTimeout(this.#impatient);
    this.#rounds = this.#unwell.size > 0 ? this.#rounds + 1 : 0;
    clearTimeout(this.#again);
    // No watch shows a broker's own recovery, or a cloud's.
    if (this.#rounds > 0 && !this.#stop.signal.aborted) {
      this.#again = setTimeout(() => this.request(this.#unwell), backoffMs(this.#rounds, intervalMs, Math.random()));
    }
    this.request([]);
  }
}
