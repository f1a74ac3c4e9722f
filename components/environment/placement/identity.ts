/** Tells clusters apart by what they hold, since a name and an address can both change. */
import type { Cluster } from "../../core/cluster.ts";
import { ApiError, unanswered } from "../../core/errors.ts";
import { HoldfastError } from "../../core/findings.ts";
import type { Context } from "../../core/kind.ts";
import { type KubeObject, refOf } from "../../core/objects.ts";
import { clusterOf, ownerOf } from "../../kubernetes/objects/ownership.ts";
import type { ClusterIdentity } from "../../runtime/identities.ts";

const identified = new WeakMap<Cluster, ClusterIdentity>();

/** Someone whose rights end at a namespace cannot read kube-system, and the address is then all there is. */
export async function identityOf(cluster: Cluster): Promise<ClusterIdentity> {
  if (!identified.has(cluster)) {
    const system = await cluster
      .get({ apiVersion: "v1", kind: "Namespace", name: "kube-system" })
      .catch((error: unknown) => {
        if (!(error instanceof ApiError && error.status === 403)) throw error;
      });
    identified.set(cluster, { uid: system?.metadata.uid, server: cluster.server });
  }
  return identified.get(cluster)!;
}

export async function isKnownAs(known: ClusterIdentity | undefined, cluster: Cluster): Promise<boolean> {
  if (!known) return true;
  const { uid, server } = await identityOf(cluster);
  return known.uid && uid ? known.uid === uid : known.server === server;
}

/** The other names under which this stack has applied objects to a cluster. `prefix` starts its ownership annotations. */
export async function formerNamesOf(
  name: string,
  objects: KubeObject[],
  prefix: string,
  live: Context["live"],
): Promise<string[]> {
  const found = await Promise.all(objects.map((object) => live(refOf(object)).catch(unanswered)));
  const names = new Set(found.flatMap((object) => (ownerOf(object)?.startsWith(prefix) && clusterOf(object)) || []));
  return [...names].filter((former) => former !== name);
}

/** Under two names, an object would be made for one and then deleted for the other. */
export function refuseReuse(name: string, formerNames: string[], known: string[]): void {
  const taken = formerNames.find((former) => known.includes(former));
  if (taken === undefined) return;
  throw new HoldfastError(
    `Cluster ${name} holds objects that were applied to it as ${taken}, and ${taken} is still in holdfast:clusters. Nothing was changed. ` +
      "Give a cluster one name. To hand a name on, rename its cluster in one pass and reuse the name in the next.",
  );
}

export async function refuseTwins(clusters: Map<string, Cluster>): Promise<void> {
  if (clusters.size < 2) return;
  const identities = await Promise.all(
    [...clusters].map(async ([name, cluster]) => {
      const { uid, server } = (await identityOf(cluster).catch(unanswered)) ?? { server: cluster.server };
      return { name, identity: uid ?? server };
    }),
  );
  const twins = [...Map.groupBy(identities, ({ identity }) => identity).values()].find(({ length }) => length > 1);
  if (twins)
    throw new HoldfastError(
      `${twins.map(({ name }) => name).join(" and ")} are one cluster. Nothing was changed. Keep one name in holdfast:clusters.`,
    );
}
