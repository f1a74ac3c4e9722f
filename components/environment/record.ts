/** The identities that an update leaves in state. */
import { memoize } from "es-toolkit/function";
import { pickBy } from "es-toolkit/object";
import { unanswered } from "../core/errors.ts";
import { clusterOfId } from "../core/names.ts";
import type { KubeObject } from "../core/objects.ts";
import { isJob, templateDigestOf } from "../kubernetes/objects/jobs.ts";
import { findHolders, uidsToKeep } from "../kubernetes/workloads/holders.ts";
import type { Directions } from "../runtime/directions.ts";
import type { Identities } from "../runtime/identities.ts";
import type { Assessed } from "./assess.ts";
import { clusterNamed, forgetClients } from "./clusters.ts";
import { type Definition, surroundingsOf } from "./load.ts";
import { identityOf } from "./placement/identity.ts";

/** Call it once the resources of `applied` are done: a StatefulSet's claims exist only then. */
export async function identitiesAfter(
  definition: Definition,
  applied: Assessed[],
  config: Record<string, string>,
  { identities: before, excluded, away }: Pick<Directions, "identities" | "excluded" | "away">,
): Promise<Identities> {
  forgetClients(definition);
  const around = memoize((name: string) => ({ ...surroundingsOf(definition, name), config }));
  const staying = new Set([...definition.entries.map(({ id }) => id), ...excluded]);
  const stays = (_value: unknown, id: string) => staying.has(id) || away.includes(clusterOfId(id));
  const after = {
    clusters: { ...before.clusters },
    data: pickBy(before.data, stays),
    jobs: pickBy(before.jobs, stays),
  } as Identities;

  async function record({ entry, uids, loss, verdict }: Assessed): Promise<void> {
    const [{ id, cluster: name }, manifest] = [entry, entry.manifest as KubeObject];
    if (uids) after.data[id] = uids;
    if (verdict.paused) return;
    if (isJob(manifest)) after.jobs[id] = templateDigestOf(manifest);
    const cluster = await clusterNamed(definition, name);
    const holding = await findHolders(entry, { ...around(name), cluster, live: (ref) => cluster.get(ref) }, uids);
    if (holding.expected.length > 0) after.data[id] = uidsToKeep(holding, uids, !!loss);
    else delete after.data[id];
  }
  async function identify(name: string): Promise<void> {
    const { uid = before.clusters[name]?.uid, server } = await identityOf(await clusterNamed(definition, name));
    after.clusters[name] = { uid, server };
  }
  const names = new Set(definition.entries.map(({ cluster }) => cluster)).difference(new Set(away));
  // What cannot be read now stays as it was, and the next pass records it.
  await Promise.all([...applied.map(record), ...[...names].map(identify)].map((each) => each.catch(unanswered)));
  return after;
}
