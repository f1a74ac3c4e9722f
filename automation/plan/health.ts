import { setTimeout as sleep } from "node:timers/promises";
import { memoize, once } from "es-toolkit/function";
import { timeoutMsOf } from "../../components/core/annotations.ts";
import type { Cluster } from "../../components/core/cluster.ts";
import { withoutConcealedIn } from "../../components/core/concealed.ts";
import { unanswered } from "../../components/core/errors.ts";
import { HoldfastError } from "../../components/core/findings.ts";
import type { Manifest } from "../../components/core/format.ts";
import { condition, type Health } from "../../components/core/health.ts";
import type { Surroundings } from "../../components/core/kind.ts";
import { clusterNamed } from "../../components/environment/clusters.ts";
import { type Definition, surroundingsOf } from "../../components/environment/load.ts";
import { describeLoss } from "../../components/environment/lost.ts";
import { stageBlocker } from "../../components/environment/placement/stages.ts";
import { findStrangers } from "../../components/environment/placement/strangers.ts";
import { findHolders } from "../../components/kubernetes/workloads/holders.ts";
import type { Entry } from "../../components/manifests/order.ts";
import type { Identities } from "../../components/runtime/identities.ts";
import { labelOfId } from "../../components/runtime/urns.ts";
import type { Progress } from "../pulumi/progress.ts";

const POLL_MS = 2_000;

/**
 * Gives a function that reads an entry's health now. What cannot be read is not healthy, but may become so. With
 * `identities`, it also finds lost data, and a context that leads to another cluster.
 */
export function healthReader(definition: Definition, identities?: Identities): (entry: Entry) => Promise<Health> {
  return reader(definition, identities, async ({ kind, manifest }, cluster, near) =>
    (await kind.load()).health(manifest, cluster, near),
  );
}

/** The health of each entry that has lost data, by id. It runs nothing in a pod. */
export async function findLosses(definition: Definition, identities: Identities): Promise<Record<string, Health>> {
  const read = reader(definition, identities, async () => ({ state: "Progressing", summary: "", conditions: [] }));
  const holding = definition.entries.filter(({ id }) => id in identities.data);
  const healths = await Promise.all(holding.map(async (entry) => [entry.id, await read(entry)] as const));
  return Object.fromEntries(healths.filter(([, { state }]) => state === "Lost"));
}

function reader(
  definition: Definition,
  identities: Identities | undefined,
  readOwn: (entry: Entry, cluster: Cluster, near: Surroundings) => Promise<Health>,
): (entry: Entry) => Promise<Health> {
  const around = memoize((name: string) => surroundingsOf(definition, name));
  const strangers = once(async () => identities && findStrangers(definition, identities));

  async function read(entry: Entry): Promise<Health> {
    const [cluster, near, known] = [
      await clusterNamed(definition, entry.cluster),
      around(entry.cluster),
      identities?.data[entry.id],
    ];
    const stranger = (await strangers())?.get(entry.cluster);
    if (stranger) return { state: "Unhealthy", summary: stranger, conditions: [], needsPass: true };
    const holding =
      identities && (await findHolders(entry, { ...near, cluster, live: (ref) => cluster.get(ref) }, known));
    const loss = holding && (await describeLoss(holding.lost, entry, definition, cluster, near));
    if (loss) {
      const summary = [`${loss.what}.`, ...loss.backups].join(" ");
      // What is left may be in trouble too, as brokers are when one with an empty disk forms a cluster of its own.
      const left = await readOwn(entry, cluster, near).catch(unanswered);
      const troubles = left?.state === "Unhealthy" ? left.conditions.filter(({ status }) => status === "False") : [];
      return {
        state: "Lost",
        summary,
        conditions: [condition("DataIntact", false, "Lost", loss.what), ...troubles],
        needsPass: true,
      };
    }
    const health = await readOwn(entry, cluster, near);
    return Object.keys(holding?.uids ?? {}).some((key) => !known?.[key]) ? { ...health, needsPass: true } : health;
  }
  return (entry) =>
    read(entry)
      .catch((error: unknown): Health => {
        if (!(error instanceof HoldfastError)) throw error;
        return { state: "Progressing", summary: error.message, conditions: [] };
      })
      .then((health) => ({
        ...withoutConcealedIn(health, "summary", "details"),
        conditions: health.conditions.map((each) => withoutConcealedIn(each, "message")),
      }));
}

interface Stage {
  /** What waits. A removed manifest has only its id. */
  id: string;
  manifest?: Manifest;
  /** What must be healthy, and for how long. */
  entries: Entry[];
  soakMs: number;
}

/** Gives the reason if it may not go. */
export async function waitForStage(
  definition: Definition,
  { id, manifest, entries, soakMs }: Stage,
  { progress, signal }: { progress: Progress; signal?: AbortSignal },
): Promise<string | undefined> {
  const read = healthReader(definition);
  const blocker = stageBlocker(
    () => Promise.all(entries.map(async (entry) => ({ cluster: entry.cluster, health: await read(entry) }))),
    soakMs,
  );
  const deadline = Date.now() + timeoutMsOf(manifest) + soakMs;
  try {
    for (let reason = await blocker(); reason; reason = await blocker()) {
      if (Date.now() > deadline || signal?.aborted) return `The rollout stopped, since ${reason}`;
      progress.working(labelOfId(id), reason);
      await sleep(POLL_MS);
    }
    return undefined;
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    return error.message;
  } finally {
    progress.working(labelOfId(id), undefined);
  }
}

/** Waits for each entry that is awaited, within its own time limit, and gives its last health by id. */
export async function waitForHealth(
  definition: Definition,
  entries: Entry[],
  { progress, signal }: { progress: Progress; signal?: AbortSignal },
  isAwaited: (id: string) => boolean = () => true,
): Promise<Record<string, Health>> {
  const read = healthReader(definition);
  async function wait(entry: Entry): Promise<Health> {
    const deadline = isAwaited(entry.id) ? Date.now() + timeoutMsOf(entry.manifest) : 0;
    for (;;) {
      const health = await read(entry);
      const over = health.state !== "Progressing" || Date.now() > deadline || signal?.aborted;
      progress.working(labelOfId(entry.id), over ? undefined : health.summary);
      if (over) return health;
      await sleep(POLL_MS);
    }
  }
  return Object.fromEntries(await Promise.all(entries.map(async (entry) => [entry.id, await wait(entry)] as const)));
}
