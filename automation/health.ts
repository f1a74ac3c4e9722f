import { setTimeout as sleep } from "node:timers/promises";
import { memoize } from "es-toolkit/function";
import { connectionOf, type Definition, surroundingsOf } from "../components/environment/load.ts";
import type { Entry } from "../components/environment/order.ts";
import { timeoutMsOf } from "../components/kubernetes/annotations.ts";
import { connect } from "../components/kubernetes/connection.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import type { Health } from "../components/kubernetes/kind.ts";
import { labelOfName } from "./events.ts";
import type { Progress } from "./progress.ts";

const POLL_MS = 2_000;

/** Gives a function that reads an entry's health now. What cannot be read is not healthy, but may become so. */
export function healthReader(definition: Definition): (entry: Entry) => Promise<Health> {
  const clusterOf = memoize((name: string) => connect(connectionOf(definition, name)));
  const around = surroundingsOf(definition);
  return async ({ kind, manifest, cluster }) => {
    try {
      return await (await kind.load()).health(manifest, await clusterOf(cluster), around);
    } catch (error) {
      if (!(error instanceof HoldfastError)) throw error;
      return { state: "Progressing", summary: error.message, conditions: [] };
    }
  };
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
      progress.working(labelOfName(entry.id), over ? undefined : health.summary);
      if (over) return health;
      await sleep(POLL_MS);
    }
  }
  return Object.fromEntries(await Promise.all(entries.map(async (entry) => [entry.id, await wait(entry)] as const)));
}
