/** The last look before a deletion. Pulumi deletes by name, whoever the object has come to belong to. */
import type { Cluster } from "../core/cluster.ts";
import { HoldfastError } from "../core/findings.ts";
import { keptBy } from "../core/keep.ts";
import { clusterOfId, idOf, keyOfId } from "../core/names.ts";
import { type KubeObject, labelOf, type Live, refOf } from "../core/objects.ts";
import { ownerFor } from "../core/owner.ts";
import { ownerOf } from "../kubernetes/objects/ownership.ts";
import { objectOf, type StoredResource } from "./state.ts";
import { labelOfName, manifestOf } from "./urns.ts";

export interface Stack {
  project: string;
  environment: string;
  /** The manifests that it has now. */
  entries: { id: string; cluster: string; rendered: KubeObject[] }[];
  clusterNamed(name: string): Promise<Cluster>;
}

export interface LastLook {
  /** By manifest id, why nothing of it may be deleted. Its teardowns and its other objects serve the one that stays. */
  spared: Map<string, string>;
  /** By manifest id, why that cannot be told. */
  unknown: Map<string, string>;
  /** By URN. */
  live: Map<string, Live>;
}

/** `doomed` are the resources of an environment that the engine is about to delete. */
export async function takeLastLook(doomed: StoredResource[], stack: Stack): Promise<LastLook> {
  const look: LastLook = { spared: new Map(), unknown: new Map(), live: new Map() };
  const makers = new Map(
    stack.entries.flatMap(({ id, cluster, rendered }) => rendered.map((each) => [idOf(cluster, refOf(each)), id])),
  );
  function reasonToSpare(id: string, live: Live): string | undefined {
    const [label, owner, key] = [labelOf(refOf(live)), ownerOf(live), keptBy(live)];
    const maker = makers.get(idOf(clusterOfId(id), refOf(live))) ?? id;
    if (owner !== ownerFor(stack.project, stack.environment, keyOfId(id)))
      return owner ? `${label} now belongs to ${owner}` : `${label} is no longer the one that holdfast applied`;
    if (maker !== id) return `${labelOfName(maker)} declares ${label} now`;
    return key && `${label} has ${key}`;
  }

  const objects = doomed
    .toSorted((a, b) => a.urn.localeCompare(b.urn))
    .flatMap((resource) => {
      const [id, ref] = [manifestOf(resource.urn), objectOf(resource)];
      return id && ref && !resource.retainOnDelete ? { id, ref, urn: resource.urn } : [];
    });
  await Promise.all(
    objects.map(async ({ id, ref, urn }) => {
      try {
        const live = await (await stack.clusterNamed(clusterOfId(id))).get(ref);
        if (live) look.live.set(urn, live);
      } catch (error) {
        if (!(error instanceof HoldfastError)) throw error;
        look.unknown.set(id, error.message);
      }
    }),
  );
  for (const { id, urn } of objects.filter((each) => look.live.has(each.urn))) {
    const reason = look.spared.get(id) ?? reasonToSpare(id, look.live.get(urn)!);
    if (reason) look.spared.set(id, reason);
  }
  return look;
}
