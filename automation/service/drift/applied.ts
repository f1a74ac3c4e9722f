/** The Kubernetes objects that a stack's state holds, and the Secrets that its manifests read. Pure. */
import { resolve } from "node:path";
import { mapValues } from "es-toolkit/object";
import type { Selection } from "../../../components/core/kind.ts";
import { clusterOfId } from "../../../components/core/names.ts";
import type { KubeObject, ObjectRef } from "../../../components/core/objects.ts";
import { isSecret } from "../../../components/core/secrets.ts";
import type { Settings } from "../../../components/environment/settings.ts";
import type { Connection } from "../../../components/kubernetes/client/connection.ts";
import { referencesOf } from "../../../components/kubernetes/objects/references.ts";
import { selectionsOfObject } from "../../../components/kubernetes/workloads/selections.ts";
import type { Entry } from "../../../components/manifests/order.ts";
import { type Identities, identitiesIn } from "../../../components/runtime/identities.ts";
import { holdsSecret, type State } from "../../../components/runtime/state.ts";
import { manifestOf } from "../../../components/runtime/urns.ts";

export interface Applied {
  manifest: string;
  /** As it was sent to the server, except that secret values are still encrypted. */
  object: KubeObject;
  secret: boolean;
}

export interface Inventory {
  /** Of the stored state, where that can be told without Pulumi. */
  version?: string;
  /** By the cluster's name. */
  connections: Record<string, Connection>;
  objects: Applied[];
  identities: Identities;
}

export interface Selected extends Selection {
  manifest: string;
}

export interface Read {
  manifest: string;
  ref: ObjectRef;
}

export function inventoryOf(state: State, root: string, { clusters }: Settings, version?: string): Inventory {
  const connections = mapValues(clusters, ({ context, kubeconfig }) => ({
    context,
    kubeconfig: kubeconfig === undefined || kubeconfig.startsWith("~/") ? kubeconfig : resolve(root, kubeconfig),
  }));
  const objects = [...state.resources.values()].flatMap(({ urn, type, inputs }) => {
    const manifest = manifestOf(urn);
    if (!manifest || !type.startsWith("kubernetes:") || !Object.hasOwn(clusters, clusterOfId(manifest))) return [];
    const object = inputs as KubeObject;
    return typeof object.metadata?.name === "string" ? { manifest, object, secret: holdsSecret(object) } : [];
  });
  return { version, connections, objects, identities: identitiesIn(state) };
}

/** A plain object only names its Secrets, so a change to one changes no plan. */
export function readsOf(entries: Entry[]): Read[] {
  const byCluster = Map.groupBy(entries, ({ cluster }) => cluster);
  return entries
    .filter(({ format }) => format)
    .flatMap(({ id, kind, manifest, rendered, cluster }) => {
      const all = byCluster.get(cluster)!.map((entry) => entry.manifest);
      const refs = [...rendered.flatMap(referencesOf), ...(kind.needs?.(manifest, all) ?? [])];
      return refs.filter(isSecret).map((ref) => ({ manifest: id, ref }));
    });
}

export function selectionsOf(entries: Entry[]): Selected[] {
  const byCluster = Map.groupBy(entries, ({ cluster }) => cluster);
  const allOn = new Map([...byCluster].map(([cluster, here]) => [cluster, here.map(({ manifest }) => manifest)]));
  return entries.flatMap(({ id, kind, manifest, rendered, cluster }) =>
    [...rendered.flatMap(selectionsOfObject), ...(kind.selections?.(manifest, allOn.get(cluster)!) ?? [])].map(
      (selection) => ({ ...selection, manifest: id }),
    ),
  );
}
