/** The pods' identity, and what older brokers need it to be allowed. */
import type { V1Role, V1RoleBinding, V1ServiceAccount } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { isBefore, versionOf } from "../version.ts";
import { childMetadata } from "./metadata.ts";
import { namesOf } from "./names.ts";

const RBAC = "rbac.authorization.k8s.io";

/** From 4.1, peer discovery no longer asks the Kubernetes API. */
export function needsRole(image: string): boolean {
  const version = versionOf(image);
  return !version || isBefore(version, { major: 4, minor: 1 });
}

export function renderServiceAccount(manifest: RabbitmqManifest): Rendered<V1ServiceAccount> {
  const { serviceAccount } = namesOf(manifest.metadata.name);
  return { apiVersion: "v1", kind: "ServiceAccount", metadata: childMetadata(manifest, serviceAccount) };
}

export function renderRole(manifest: RabbitmqManifest): Rendered<V1Role> {
  return {
    apiVersion: `${RBAC}/v1`,
    kind: "Role",
    metadata: childMetadata(manifest, namesOf(manifest.metadata.name).role),
    rules: [
      { apiGroups: [""], resources: ["endpoints"], verbs: ["get"] },
      { apiGroups: [""], resources: ["events"], verbs: ["create"] },
    ],
  };
}

export function renderRoleBinding(manifest: RabbitmqManifest): Rendered<V1RoleBinding> {
  const names = namesOf(manifest.metadata.name);
  return {
    apiVersion: `${RBAC}/v1`,
    kind: "RoleBinding",
    metadata: childMetadata(manifest, names.roleBinding),
    roleRef: { apiGroup: RBAC, kind: "Role", name: names.role },
    subjects: [{ kind: "ServiceAccount", name: names.serviceAccount, namespace: manifest.metadata.namespace }],
  };
}
