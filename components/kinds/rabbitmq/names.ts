/** Where a cluster's objects are, and what its steps remember. */
import { z } from "zod";
import type { Cluster } from "../../kubernetes/client/cluster.ts";
import { defineMemory } from "../../kubernetes/client/checkpoint.ts";
import type { ObjectRef } from "../../core/objects.ts";
import { ordinalOf, type Pod } from "../../kubernetes/workloads/pods.ts";
import { secretRef } from "../../core/secrets.ts";
import { selectorOf } from "./render/metadata.ts";
import { namesOf } from "./render/names.ts";
import type { RabbitmqManifest } from "./schema/index.ts";

export const placeSchema = z.object({ name: z.string(), namespace: z.string() });
export type Place = z.infer<typeof placeSchema>;

export function placeOf({ metadata: { name, namespace = "default" } }: RabbitmqManifest): Place {
  return { name, namespace };
}

/** As plans name it. */
export function labelOfCluster({ name, namespace }: Place): string {
  return `RabbitmqCluster ${namespace}/${name}`;
}

export function hostOf(manifest: RabbitmqManifest): string {
  const { name, namespace } = placeOf(manifest);
  return `${name}.${namespace}.svc`;
}

export function userSecretOf({ metadata, spec: { secretBackend } }: RabbitmqManifest): string | undefined {
  if (secretBackend.vault?.defaultUserPath) return undefined;
  return secretBackend.externalSecret?.name || namesOf(metadata.name).defaultUser;
}

export function refsOf({ name, namespace }: Place) {
  const names = namesOf(name);
  const at = (apiVersion: string, kind: string, own: string): ObjectRef => ({ apiVersion, kind, name: own, namespace });
  return {
    statefulSet: at("apps/v1", "StatefulSet", names.statefulSet),
    cookie: secretRef(namespace, names.cookie),
    defaultUser: secretRef(namespace, names.defaultUser),
    serverConf: at("v1", "ConfigMap", names.serverConf),
    pluginsConf: at("v1", "ConfigMap", names.pluginsConf),
    versionPod: at("v1", "Pod", names.versionPod),
  };
}

export function podNameOf({ name }: Place, ordinal: number): string {
  return `${namesOf(name).statefulSet}-${ordinal}`;
}

/** By ordinal. They are found without the StatefulSet, which they can outlive. */
export async function listPods(cluster: Cluster, place: Place): Promise<Pod[]> {
  const pods: Pod[] = await cluster.list(
    { apiVersion: "v1", kind: "Pod", namespace: place.namespace },
    selectorOf(place.name),
  );
  return pods
    .filter(({ metadata }) => metadata.name === podNameOf(place, ordinalOf(metadata.name)))
    .toSorted((a, b) => ordinalOf(a.metadata.name) - ordinalOf(b.metadata.name));
}

const checkpointSchema = z.object({
  /** Set from before the first pod until the feature flags are on. Enabling them cannot be undone, so it is never guessed. */
  fresh: z.boolean(),
  /** The StatefulSet's revision, the node count, the image and its version when the brokers were last all ready. */
  revision: z.string(),
  members: z.number(),
  image: z.string(),
  version: z.string(),
  plugins: z.array(z.string()),
  /** A digest of the certificates that the brokers have loaded. */
  certificates: z.string(),
  /** The image on which all feature flags were last enabled. */
  flagsEnabledOn: z.string(),
  /** The node count that queues were last grown to. */
  grownTo: z.number(),
  username: z.string(),
  /** The last `rotate-password` value that was acted on. */
  rotation: z.string(),
  /** The broker may not have the Secret's password. */
  passwordPending: z.boolean(),
  /** The ordinal of a node that was emptied to be removed. Once the cluster has forgotten it, there is no way back. */
  leaving: z.number(),
});

export type Checkpoint = Partial<z.infer<typeof checkpointSchema>>;

const checkpoint = defineMemory(checkpointSchema);

export const checkpointOf = checkpoint.of;

// It is kept on the cookie's Secret, which every cluster has, and which stays for as long as the claims do.
export function recall(cluster: Cluster, place: Place): Promise<Checkpoint> {
  return checkpoint.read(cluster, refsOf(place).cookie);
}

export function remember(
  cluster: Cluster,
  place: Place,
  changes: Parameters<typeof checkpoint.write>[2],
): Promise<void> {
  return checkpoint.write(cluster, refsOf(place).cookie, changes);
}
