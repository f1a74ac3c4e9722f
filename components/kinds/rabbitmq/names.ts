/** Where a cluster's objects are. */
import type { NamespacedName, ObjectRef } from "../../core/objects.ts";
import { secretRef } from "../../core/secrets.ts";
import { namesOf } from "./render/names.ts";
import type { RabbitmqManifest } from "./schema/index.ts";

export function rabbitmqNameOf({ metadata: { name, namespace = "default" } }: RabbitmqManifest): NamespacedName {
  return { name, namespace };
}

/** As plans name it. */
export function labelOfCluster({ name, namespace }: NamespacedName): string {
  return `RabbitmqCluster ${namespace}/${name}`;
}

export function hostOf(manifest: RabbitmqManifest): string {
  const { name, namespace } = rabbitmqNameOf(manifest);
  return `${name}.${namespace}.svc`;
}

export function userSecretOf({ metadata, spec: { secretBackend } }: RabbitmqManifest): string | undefined {
  if (secretBackend.vault?.defaultUserPath) return undefined;
  return secretBackend.externalSecret?.name || namesOf(metadata.name).defaultUser;
}

export function refsOf({ name, namespace }: NamespacedName) {
  const names = namesOf(name);
  const at = (apiVersion: string, kind: string, own: string): ObjectRef => ({ apiVersion, kind, name: own, namespace });
  return {
    statefulSet: at("apps/v1", "StatefulSet", names.statefulSet),
    service: at("v1", "Service", name),
    cookie: secretRef(namespace, names.cookie),
    defaultUser: secretRef(namespace, names.defaultUser),
    serverConf: at("v1", "ConfigMap", names.serverConf),
    pluginsConf: at("v1", "ConfigMap", names.pluginsConf),
    versionPod: at("v1", "Pod", names.versionPod),
  };
}

export function podNameOf({ name }: NamespacedName, ordinal: number): string {
  return `${namesOf(name).statefulSet}-${ordinal}`;
}
