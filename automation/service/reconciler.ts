/** Keeps one environment converged. Triggers only note what is wanted; a pass reads everything else afresh. */
import type { Settings } from "../../components/environment/settings.ts";
import { reasonOf } from "../../components/kubernetes/errors.ts";
import { HoldfastError } from "../../components/kubernetes/findings.ts";
import { locateStack } from "../backend/locate.ts";
import { openProject } from "../project.ts";
import type { Basis } from "../scope.ts";
import { approvalAfter } from "./approval.ts";
import { Board, newId } from "./board.ts";
import { Checkup, type Healths } from "./checkup.ts";
import type { Context } from "./context.ts";
import type { Inventory, Read, Selected } from "./inventory.ts";
import { Lookout } from "./lookout.ts";
import { Runner } from "./runner.ts";
import { awaitsAnswer, jittered, retryMs } from "./schedule.ts";
import { Sentry } from "./sentry.ts";
import { comparePauses } from "./shared-pause.ts";
import type { Revision } from "./source.ts";
import { settingsAt, type Target, targetOf } from "./target.ts";
import { blankView, type Drift, type Records } from "./view.ts";

/** What a person waits for goes first. */
const PRIORITIES = {
  approval: 3,
  request: 3,
  files: 3,
  resume: 3,
  drift: 2,
  secret: 2,
  window: 2,
  replan: 2,
  start: 1,
  check: 0,
  retry: 0,
};
type Cause = keyof typeof PRIORITIES;
const WHOLE: Cause[] = ["start", "check", "request", "resume"];

/** A hand edit is often several, and a script's many more. */
const GATHER_MS = 300;
/** A pause can be ended in the stack alone. */
const PAUSE_CHECK_MS = 15_000;
/** Claims are watched only after a pass, for which a service that has just started may wait long. */
const LOSS_CHECK_MS = 15_000;

export class Reconciler {
  readonly #name: string;
  readonly #context: Context;
  readonly #board: Board;
  readonly #sentry: Sentry;
  readonly #lookout: Lookout;
  readonly #checkup: Checkup;
  readonly #runner: Runner;
  readonly #timers = new Map<string, NodeJS.Timeout>();
  /** Aborts when the environment is no longer ours. */
  readonly #dropped = new AbortController();

  #causes = new Set<Cause>();
  #suspect = new Set<string>();
  #queued?: AbortController;
  #running?: Promise<void>;
  #failures = 0;
  #hasPlanned = false;

  #target: Target = {};
  #considering = Promise.resolve();
  #follow?: { head: string; follow: Settings["follow"] };
  /** The revision that the last pass was on, or one with the same files for this environment. */
  #revision?: Revision;
  #known?: { basis: Basis; program: string; version?: string };
  #watched: { reads: Read[]; selections: Selected[] } = { reads: [], selections: [] };
  #identities?: Inventory["identities"];
  /** The manifests whose health has asked for a pass, each with what it had lost then. */
  readonly #asking = new Map<string, string>();
  #settled = new Set<string>();
  /** Those, and the ones that wait with an edit. What was last applied of them is put back from state. */
  #repairable = new Set<string>();

  constructor(name: string, records: Records, context: Context) {
    [this.#name, this.#context] = [name, context];
    this.#board = new Board(records.view ?? blankView(name), context, {
      drift: () => this.#sentry.drift,
      isBusy: () => this.isBusy || this.#timers.has("gather"),
      waitsFor: () => this.#target.waitsFor,
    });
    this.#runner = new Runner(this.#board, context, this.#dropped.signal);
    this.#checkup = new Checkup(
      name,
      context,
      () => {
        const { root } = this.#revision ?? this.#target.revision ?? {};
        return root === undefined ? undefined : { root, identities: this.#identities };
      },
      (healths, unread) => this.#takeHealth(healths, unread),
    );
    this.#lookout = new Lookout(context.watches, (ids) => this.#checkup.request(ids));
    this.#sentry = new Sentry(context.watches, {
      mayRepair: (id) => this.#mayRepair(id),
      suspect: (cause, ids) => this.#gather(cause, ids),
      stirred: (id) => this.#checkup.request([id]),
      undone: (id) => this.#isHeld(id) && this.#gather("drift", [id]),
      mended: (drift, by, seconds) => this.#mended(drift, by, seconds),
      failed: (error) =>
        context.log.warn({ environment: name, reason: reasonOf(error) }, "a repair failed, and is left to a pass"),
      changed: () => this.#board.changed(),
    });
    this.#causes.add("start");
    this.obey(records);
    this.consider();
    if (records.view) this.#lookForLosses();
  }

  get isBusy(): boolean {
    return !!this.#queued || !!this.#running;
  }

  get revisions(): string[] {
    return [this.#revision?.id ?? [], this.#target.revision?.id ?? []].flat();
  }

  /** The environment that it follows. */
  get leader(): string | undefined {
    return this.#follow?.follow?.environment;
  }

  hold(until: number): void {
    this.#runner.hold(until);
  }

  /** With `kill`, a running pass ends at once and nothing more is written. Otherwise it is waited for. */
  async close(kill: boolean): Promise<void> {
    if (!kill) await this.#running;
    this.#dropped.abort(new HoldfastError("This replica lost its Lease."));
    this.#queued?.abort();
    for (const timer of this.#timers.values()) clearTimeout(timer);
    this.#sentry.stop();
    this.#lookout.stop();
    this.#checkup.stop();
    await Promise.all([this.#board.close(!kill), this.#running]);
  }

  /** Acts on what people have asked for, at whichever replica. */
  obey({ pause, approval, reconcile }: Records): void {
    const { view } = this.#board;
    if (pause && pause.at !== view.obeyed.pause) {
      const { by, at, reason, paused } = pause;
      [view.obeyed.pause, view.paused] = [at, paused ? { by, at, reason } : undefined];
      this.#board.record({
        type: paused ? "pause" : "resume",
        by,
        at,
        message: reason ?? (paused ? "Paused." : "Resumed."),
      });
      if (!paused) this.#trigger("resume");
      else if (view.approval?.state === "waiting" && !this.#running)
        view.approval.message = "The environment is paused.";
    }
    if (view.paused && !this.#timers.has("pause"))
      this.#after("pause", PAUSE_CHECK_MS, () => void this.#comparePauses());
    if (reconcile && reconcile.at !== view.obeyed.reconcile) {
      view.obeyed.reconcile = reconcile.at;
      this.#trigger("request");
    }
    if (approval && approval.at !== view.obeyed.approval) {
      const { by, at, plan } = approval;
      if (view.history.some((entry) => entry.type === "approve" && entry.at === at)) return;
      view.approval = { plan, by, at, state: "waiting" };
      this.#board.record({ type: "approve", by, at, plan, message: `Approved plan ${plan}.` });
      this.#trigger("approval");
    }
  }

  /** Works out again which revision to run, after the source or the environment that it follows has changed. */
  consider(): void {
    this.#considering = this.#considering
      .then(() => this.#retarget())
      .catch((error: unknown) =>
        this.#context.log.error({ environment: this.#name, err: error }, "its files cannot be read"),
      );
  }

  async #retarget(): Promise<void> {
    const { view } = this.#board;
    const { head } = this.#context.source;
    const files = head.environments.get(this.#name) ?? "";
    if (this.#follow?.head !== files) {
      // Broken settings must not free an environment from the one that it follows.
      this.#follow = { head: files, follow: ((await settingsAt(head, this.#name)) ?? this.#follow)?.follow };
    }
    const before = this.#target;
    const { revision, taken, waitsFor, lookAgainAt } = (this.#target = await targetOf(
      this.#name,
      this.#follow.follow,
      view.taken,
      this.#context,
    ));
    view.taken = taken;
    if (lookAgainAt) this.#after("follow", lookAgainAt - Date.now() + 1, () => this.consider());

    const [current, name] = [this.#revision, this.#name];
    const isSame =
      revision?.program === current?.program && revision?.environments.get(name) === current?.environments.get(name);
    if (revision && isSame && view.revision !== revision.id && !this.#running) {
      [this.#revision, view.revision] = [revision, revision.id];
      this.#board.changed();
    }
    if (waitsFor !== before.waitsFor) this.#board.changed();
    if (revision && current && !isSame) this.#trigger("files");
    else if (revision || !current) this.#enqueue();
  }

  #gather(cause: Cause, ids: string[]): void {
    for (const id of ids) this.#suspect.add(id);
    this.#causes.add(cause);
    if (!this.#timers.has("gather")) this.#after("gather", GATHER_MS, () => this.#enqueue());
  }

  #trigger(cause: Cause): void {
    this.#causes.add(cause);
    this.#enqueue();
  }

  /** There is at most one entry in the queue. A more urgent cause moves it up. */
  #enqueue(): void {
    const { queues, stopping } = this.#context;
    this.#board.changed();
    if (this.#causes.size === 0 || this.#running || stopping.aborted || this.#dropped.signal.aborted) return;
    // Without a pass to run, the first turn still finds out what to watch.
    if (!this.#canPass() && this.#timers.has("check")) return;
    const [id, priority] = [this.#name, Math.max(...[...this.#causes].map((cause) => PRIORITIES[cause]))];
    if (this.#queued) return queues.passes.setPriority(id, priority);
    const { signal } = (this.#queued = new AbortController());
    const turn = async () => {
      this.#queued = undefined;
      await (this.#running = this.#turn().catch((error: unknown) =>
        this.#context.log.error({ environment: id, err: error }, "a turn failed"),
      ));
      this.#running = undefined;
      this.consider();
    };
    queues.passes.add(turn, { id, priority, signal }).catch(() => {});
  }

  #canPass(): boolean {
    return !!this.#target.revision && !this.#board.view.paused;
  }

  async #turn(): Promise<void> {
    await this.#considering;
    await this.#comparePauses();
    const { intervalMs, pool, source, stopping, graceMs } = this.#context;
    if (stopping.aborted) return;
    if (!this.#timers.has("check") || [...this.#causes].some((cause) => WHOLE.includes(cause))) {
      this.#after("check", jittered(intervalMs, Math.random()), () => this.#check());
    }
    if (this.#canPass()) return this.#pass(this.#target.revision!);
    const revision = this.#target.revision ?? source.head;
    const stop = AbortSignal.any([stopping, this.#dropped.signal, AbortSignal.timeout(this.#context.deadlineMs)]);
    await this.#survey(
      await pool.run("inventory", { root: revision.root, environment: this.#name }, { stop, graceMs }),
      revision,
    );
    this.#sentry.resume();
    const { view } = this.#board;
    if (view.approval?.state === "waiting")
      view.approval.message = view.paused ? "The environment is paused." : this.#target.waitsFor;
    this.#checkup.request(
      view.manifests.map(({ id }) => id),
      0,
    );
  }

  async #comparePauses(): Promise<void> {
    const [environment, { source, recordsOf, adopt, log }] = [this.#name, this.#context];
    try {
      const pause = await comparePauses(source.head.root, environment, () => recordsOf(environment)?.pause);
      if (pause && !this.#dropped.signal.aborted) await adopt(environment, { pause });
    } catch (error) {
      log.debug({ environment, reason: reasonOf(error) }, "the stack's pause was not read");
    }
    if (this.#board.view.paused) this.#after("pause", PAUSE_CHECK_MS, () => void this.#comparePauses());
  }

  #lookForLosses(): void {
    const isWanted = () => !this.#hasPlanned;
    if (!isWanted()) return;
    this.#after(
      "losses",
      LOSS_CHECK_MS,
      () => void this.#checkup.findLosses(isWanted).then(() => this.#lookForLosses()),
    );
  }

  #isHeld(id: string): boolean {
    return this.#board.view.manifests.some((each) => each.id === id && each.sync === "Held");
  }

  /** Health asks for a pass once, and again when the cause of a held plan has gone by itself. */
  #takeHealth(healths: Healths, unread?: string[]): void {
    this.#board.takeHealth(healths, unread);
    // What a pass has yet to make looks the same.
    for (const [id, { needsPass = false, conditions }] of this.#running ? [] : Object.entries(healths)) {
      const loss = needsPass ? (conditions.find(({ type }) => type === "DataIntact")?.message ?? "") : undefined;
      if (loss === this.#asking.get(id)) continue;
      if (loss === undefined) this.#asking.delete(id);
      else this.#asking.set(id, loss);
      const { changes = [] } = this.#board.view.held?.manifests.find((each) => each.id === id) ?? {};
      const isUnplanned = !!loss && !changes.some(({ stake }) => stake === loss);
      if (isUnplanned || needsPass !== this.#isHeld(id)) this.#gather("drift", [id]);
    }
  }

  #check(): void {
    void this.#context.source.refresh();
    this.#trigger("check");
  }

  async #pass(revision: Revision): Promise<void> {
    const { log, metrics, intervalMs, keepUpdates, recordsOf } = this.#context;
    const [board, environment, id, started] = [this.#board, this.#name, newId(), Date.now()];
    const { view } = board;
    const drifted = await this.#sentry.standAside();
    const [causes, suspect] = [[...this.#causes], this.#suspect];
    [this.#causes, this.#suspect] = [new Set(), new Set()];
    clearTimeout(this.#timers.get("retry"));

    const known =
      causes.some((cause) => WHOLE.includes(cause)) || this.#known?.program !== revision.program
        ? undefined
        : this.#known;
    const unsettled = view.manifests.flatMap(({ id: each, sync }) =>
      sync === "Applied" || sync === "Paused" ? [] : each,
    );
    const paused = new Set(view.manifests.flatMap(({ id: each, sync }) => (sync === "Paused" ? each : [])));
    const since = known && {
      ...known,
      suspect: [...suspect, ...drifted, ...unsettled].filter((each) => !paused.has(each)),
    };
    const { approval: order } = recordsOf(environment) ?? {};
    const approval = order?.at === view.obeyed.approval ? undefined : order;

    const running = (view.running = { id, since: new Date(started).toISOString(), working: {}, lines: [] });
    [this.#revision, view.revision] = [revision, revision.id];
    board.changed();
    log.info({ environment, pass: id, causes, revision: revision.id }, "a pass started");
    const ended = await this.#runner.run({
      root: revision.root,
      environment,
      since,
      approved: approval?.plan,
      fenced: view.engines,
      keepUpdates,
    });
    if (this.#dropped.signal.aborted) return;
    const { result, message, planned, inventory } = ended;
    const seconds = (Date.now() - started) / 1_000;

    if (planned && approval) view.obeyed.approval = approval.at;
    const after = approval && approvalAfter({ ...approval, state: "waiting" }, ended, view.held);
    const lines = [...running.lines, ...(after?.state === "dropped" ? [after.message!] : [])];
    const approver = planned?.wasApproved ? { by: approval?.by, plan: approval?.plan } : { plan: planned?.held?.id };
    if (planned) this.#watched = { reads: planned.reads, selections: planned.selections };
    if (inventory) await this.#survey(inventory, revision);
    this.#hasPlanned ||= !!planned && !!inventory;
    view.running = undefined;
    if (after && after.at === (view.approval ?? after).at) view.approval = after;
    this.#checkup.applied(planned?.applied ?? []);
    for (const each of planned?.applied ?? []) this.#asking.delete(each);
    board.takePass(ended);
    board.record({ id, type: "pass", result, message, causes, revision: revision.id, seconds, lines, ...approver });
    metrics.passes.observe({ environment, result }, seconds);
    log[result === "failed" ? "warn" : "info"](
      { environment, pass: id, result, seconds, detail: message },
      "a pass ended",
    );

    // Invalid files change nothing, so what was known still holds. Any other pass that had no plan may have written.
    if (result === "invalid") for (const each of suspect) this.#suspect.add(each);
    else {
      const isSound =
        planned &&
        inventory &&
        !(planned.scope && result === "failed") &&
        !view.held?.others.length &&
        !view.manifests.some(({ sync }) => sync === "Failed");
      this.#known = isSound
        ? { basis: planned.basis, program: revision.program, version: inventory.version }
        : undefined;
      this.#settled = new Set(
        planned && inventory ? view.manifests.flatMap(({ id: each, sync }) => (sync === "Applied" ? each : [])) : [],
      );
      const edited = view.manifests.filter(
        ({ id: each, sync }) => sync === "Held" && inventory && planned?.basis.manifests[each],
      );
      this.#repairable = new Set([...this.#settled, ...edited.map((each) => each.id)]);
    }
    if (planned && result !== "failed") view.engines = [];
    this.#sentry.resume(this.#settled, new Set(planned?.applied));
    this.#checkup.request(
      view.manifests.flatMap(({ id: each, health }) => (planned?.scope && health === "Healthy" ? [] : each)),
      0,
    );

    // What a held step would do was judged before this pass wrote, and an approval of that would be dropped.
    const judged = view.held?.manifests.filter(({ changes }) => changes.some(({ action }) => action === "run"));
    if (result === "held" && judged?.length && planned?.applied.length && !causes.includes("replan"))
      this.#causes.add("replan");

    const isRetried = result === "failed" || (result === "held" && awaitsAnswer(view.held));
    this.#failures = isRetried ? this.#failures + 1 : 0;
    const retry = retryMs(isRetried ? "failed" : result, this.#failures, intervalMs, Math.random());
    if (retry !== undefined) this.#after("retry", retry, () => this.#trigger("retry"));
    const opensAt = view.held?.opensAt && Date.parse(view.held.opensAt);
    if (opensAt && opensAt < Date.now() + 2 * intervalMs)
      this.#after("window", opensAt - Date.now() + 1, () => this.#trigger("window"));
  }

  async #survey(inventory: Inventory, revision: Revision): Promise<void> {
    const settings = await settingsAt(revision, this.#name);
    const stored = await openProject(revision.root).then(
      (project) => locateStack(project, this.#name),
      () => undefined,
    );
    if (this.#dropped.signal.aborted) return;
    [this.#identities, this.#board.view.policy] = [inventory.identities, settings?.policy];
    this.#sentry.survey(inventory, this.#watched.reads, stored, settings?.ignoreManagers ?? []);
    this.#lookout.survey(inventory, this.#watched.selections);
  }

  #mayRepair(id: string): boolean {
    const { policy, paused } = this.#board.view;
    // An edit that has not been read yet may pause the manifest, or change the policy.
    return (
      (policy === "safe" || policy === "all") &&
      !paused &&
      this.#runner.mayWrite &&
      this.#repairable.has(id) &&
      !this.#causes.has("files")
    );
  }

  #mended({ object, what, fields, manifest }: Drift, by: "instant" | "pass", seconds: number): void {
    const environment = this.#name;
    this.#context.metrics.repairs.observe({ environment, by }, seconds);
    if (by === "pass") return;
    const edits = fields
      .filter(({ added }) => !added)
      .map(({ path, manager }) => `${path}${manager ? ` (${manager})` : ""}`);
    const line = `${object}: ${what === "deleted" ? "it was deleted" : edits.join(", ")}`;
    this.#board.record({ type: "repair", message: "Put back 1 object.", lines: [line] });
    this.#context.log.info({ environment, seconds }, `put back ${line}`);
    if (this.#isHeld(manifest)) this.#gather("drift", [manifest]);
    if (this.#board.view.manifests.some(({ id, health }) => id === manifest && health !== "Healthy"))
      this.#checkup.request([manifest]);
  }

  #after(name: string, ms: number, act: () => void): void {
    clearTimeout(this.#timers.get(name));
    if (this.#dropped.signal.aborted) return;
    this.#timers.set(
      name,
      setTimeout(() => (this.#timers.delete(name), act()), Math.min(ms, 2 ** 31 - 1)),
    );
  }
}
