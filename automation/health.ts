import { setTimeout as sleep } from "node:timers/promises";
import { memoize } from "es-toolkit/function";
import { connectionOf, type Definition, surroundingsOf } from "../components/environment/load.ts";
import type { Entry } from "../components/environment/order.ts";
import { timeoutMsOf } from "../components/kubernetes/annotations.ts";
import { connect } from "../components/kubernetes/connection.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import type { Manifest } from "../components/kubernetes/format.ts";
import type { Health } from "../components/kubernetes/kind.ts";
import { stageBlocker } from "../components/placement/stages.ts";
import { labelOfId } from "../components/runtime/urns.ts";
import type { Progress } from "./progress.ts";

const POLL_MS = 2_000;

/** Gives a function that reads an entry's health now. What cannot be read is not healthy, but may become so. */
export function healthReader(definition: Definition): (entry: Entry) => Promise<Health> {
  const clusterOf = memoize((name: string) => connect(connectionOf(definition, name)));
  const around = memoize((name: string) => surroundingsOf(definition, name));
  return async ({ kind, manifest, cluster }) => {
    try {
      return await (await kind.load()).health(manifest, await clusterOf(cluster), around(cluster));
    } catch (error) {
      if (!(error instanceof HoldfastError)) throw error;
      return { state: "Progressing", summary: error.message, conditions: [] };
    }
  };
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

/** Waits for each entry, within its own time limit, and gives its last health by id. */
export async function waitForHealth(
  definition: Definition,
  entries: Entry[],
  { progress, signal }: { progress: Progress; signal?: AbortSignal },
): Promise<Record<string, Health>> {
  const read = healthReader(definition);
  async function wait(entry: Entry): Promise<Health> {
    const deadline = Date.now() + timeoutMsOf(entry.manifest);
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
