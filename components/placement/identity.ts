/** Tells clusters apart by what they hold, since a name and an address can both change. */
import { unanswered } from "../kubernetes/errors.ts";
import type { Cluster } from "../kubernetes/cluster.ts";
import { HoldfastError } from "../kubernetes/findings.ts";
import type { Context } from "../kubernetes/kind.ts";
import { clusterOf, ownerOf } from "../kubernetes/marks.ts";
import { type KubeObject, refOf } from "../kubernetes/objects.ts";

/** The other names under which this stack has applied objects to a cluster. `prefix` starts its owner marks. */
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
  // Someone whose rights end at a namespace cannot read this one, and the address is then all there is.
  const identify = async (cluster: Cluster) =>
    (await cluster.get({ apiVersion: "v1", kind: "Namespace", name: "kube-system" }).catch(unanswered))?.metadata.uid ??
    cluster.server;
  const identities = await Promise.all(
    [...clusters].map(async ([name, cluster]) => ({ name, identity: await identify(cluster) })),
  );
  const twins = [...Map.groupBy(identities, ({ identity }) => identity).values()].find(({ length }) => length > 1);
  if (twins)
    throw new HoldfastError(
      `${twins.map(({ name }) => name).join(" and ")} are one cluster. Nothing was changed. Keep one name in holdfast:clusters.`,
    );
}
