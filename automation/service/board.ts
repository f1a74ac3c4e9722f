/** One environment's view: keeps it consistent, shows it, stores it, and tells people when its state changes. */
import { randomBytes } from "node:crypto";
import { throttle } from "es-toolkit/function";
import pLimit from "p-limit";
import { reasonOf } from "../../components/kubernetes/errors.ts";
import type { Context } from "./context.ts";
import { closed, withStanding } from "./follow.ts";
import type { Jobs, PassResult } from "./jobs.ts";
import { newsOf } from "./notify.ts";
import { type Ending, isWell, stateOf, withEntry } from "./verdict.ts";
import type { Drift, HistoryEntry, View } from "./view.ts";

const MOST_DRIFT = 200;
const SHOW_MS = 100;
/** A state that does not last this long is no news. */
const NEWS_MS = 2_000;
const SAVE_MS = 1_000;

export interface Facts {
  drift(): Drift[];
  /** A pass is queued or running, so the state is about to change again. */
  isBusy(): boolean;
  waitsFor(): string | undefined;
}

export function newId(): string {
  return randomBytes(4).toString("hex");
}

export class Board {
  readonly view: View;
  readonly #context: Context;
  readonly #facts: Facts;
  readonly #inTurn = pLimit(1);
  readonly #telling = pLimit(1);
  readonly #closed = new AbortController();
  #last?: Ending;
  #news?: { news: string; since: number };
  #unwatchedDrift: Drift[] = [];
  /** The manifests whose health has not been read since they were applied. */
  readonly #unread = new Set<string>();

  /** Call it after any change. Repairs must not wait for it, so it does its work a moment later. */
  readonly changed = throttle(() => this.#show(), SHOW_MS, { edges: ["trailing"], signal: this.#closed.signal });
  readonly #saveSoon = throttle(() => void this.save().catch((error) => this.#failed(error)), SAVE_MS, {
    edges: ["trailing"],
    signal: this.#closed.signal,
  });

  constructor(stored: View, context: Context, facts: Facts) {
    // Nobody has looked at its health since its last pass.
    const proofs = closed(stored.proofs, Date.parse(stored.lastPassAt ?? "") || 0);
    this.view = { ...stored, proofs, replica: context.replica, running: undefined };
    [this.#context, this.#facts] = [context, facts];
    if (stored.running) {
      const { id, lines } = stored.running;
      this.record({ id, type: "pass", result: "failed", message: `It was cut short on ${stored.replica}.`, lines });
    }
  }

  record(entry: Omit<HistoryEntry, "id" | "at" | "times" | "lines"> & Partial<HistoryEntry>): void {
    this.view.history = withEntry(this.view.history, {
      id: newId(),
      at: new Date().toISOString(),
      times: 1,
      lines: [],
      ...entry,
    });
    this.changed();
  }

  takePass({ result, message, planned }: PassResult): void {
    const { view } = this;
    this.#last = { result, message };
    view.lastPassAt = new Date().toISOString();
    if (!planned) return;
    const before = new Map(view.manifests.map((each) => [each.id, each]));
    const fresh = new Map(planned.manifests.map((each) => [each.id, each]));
    const ids = new Set([...Object.keys(planned.basis.manifests), ...fresh.keys()]);
    view.manifests = [...ids].flatMap((id) => {
      const { health, summary, backups } = before.get(id) ?? {};
      return fresh.has(id) ? { ...fresh.get(id)!, health, summary, backups } : (before.get(id) ?? []);
    });
    for (const id of planned.applied) this.#unread.add(id);
    view.held = planned.held;
    this.#unwatchedDrift = planned.drift;
  }

  takeHealth(healths: ReturnType<Jobs["health"]>): void {
    for (const manifest of this.view.manifests) {
      const health = healths[manifest.id];
      if (!health) continue;
      Object.assign(manifest, {
        health: health.state,
        summary: health.summary,
        backups: health.makesBackups ? (health.details ?? {}) : undefined,
      });
      this.#unread.delete(manifest.id);
    }
    this.changed();
  }

  /** Resolves once the view as it is now has been stored. */
  save(): Promise<void> {
    return this.#inTurn(() => this.#context.save(this.view));
  }

  /** A replica that has lost its Lease must not write over its successor's view. */
  async close(saving: boolean): Promise<void> {
    if (saving) this.#show();
    this.#closed.abort();
    if (saving) await this.save().catch((error) => this.#failed(error));
  }

  #show(): void {
    const { view } = this;
    const drift = [...this.#facts.drift(), ...this.#unwatchedDrift];
    const [healthy, fights] = [view.manifests.filter(isWell).length, drift.filter(({ fight }) => fight)];
    view.drift = [...new Set([...fights, ...drift])].slice(0, MOST_DRIFT);
    view.counts = { manifests: view.manifests.length, healthy, drifted: drift.length, fights: fights.length };
    view.heldPlan = view.held?.id;
    Object.assign(view, stateOf(view, this.#last, this.#facts.waitsFor()));
    if (view.revision) view.proofs = withStanding(view.proofs, view.revision, this.#standing(), Date.now());
    this.#tell();
    this.#context.publish(view);
    this.#saveSoon();
  }

  #standing(): "good" | "bad" | "unknown" {
    const { manifests, running, paused } = this.view;
    if (!this.#last || running || paused || this.#last.result === "waiting") return "unknown";
    const active = manifests.filter(({ sync }) => sync !== "Paused");
    if (this.#last.result !== "converged") return "bad";
    if (active.some(({ id, health }) => !health || this.#unread.has(id))) return "unknown";
    return active.every(isWell) ? "good" : "bad";
  }

  #tell(): void {
    const { view } = this;
    const { notify } = this.#context;
    const news = newsOf(view);
    const isPassing = view.state === "Starting" || (this.#facts.isBusy() && !view.paused);
    if (news !== this.#news?.news) this.#news = { news, since: Date.now() };
    if (isPassing || this.#context.stopping.aborted || news === (view.notified ?? "Converged")) return;
    if (Date.now() - this.#news.since < NEWS_MS) return this.changed();
    view.notified = news;
    this.#context.log.info({ environment: view.name, state: view.state, detail: view.message }, "the state changed");
    const told = { ...view };
    if (notify) this.#telling(() => notify(told)).catch((error) => this.#failed(error, "a notification was not sent"));
  }

  #failed(error: unknown, what = "the records were not stored"): void {
    this.#context.log.warn({ environment: this.view.name, reason: reasonOf(error) }, what);
  }
}
