import { isPlainObject } from "es-toolkit/predicate";
import { groupOf, type KubeObject, type ObjectRef, refOf } from "../../core/objects.ts";

const core = (kind: string) => ({ apiVersion: "v1", kind, namespaced: true });
const RBAC = "rbac.authorization.k8s.io/v1";

/** Fields that name another object, wherever they stand: as a string, or as `{ name }`. */
const NAMING_FIELDS = new Map([
  ...["secretName", "secret", "secretRef", "secretKeyRef", "imagePullSecrets"].map((f) => [f, core("Secret")] as const),
  ...["configMap", "configMapRef", "configMapKeyRef"].map((f) => [f, core("ConfigMap")] as const),
  ["claimName", core("PersistentVolumeClaim")],
  ["serviceAccountName", core("ServiceAccount")],
  ["storageClassName", { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", namespaced: false }],
  ["priorityClassName", { apiVersion: "scheduling.k8s.io/v1", kind: "PriorityClass", namespaced: false }],
]);

/** Stands for the definition of a custom kind, whose real name needs a plural that a manifest does not give. */
export function definitionOf({ apiVersion, kind }: Pick<KubeObject, "apiVersion" | "kind">): ObjectRef {
  const name = `${kind}.${groupOf(apiVersion)}`;
  return { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", name };
}

/** Every reference that `object` answers to. */
export function aliasesOf(object: KubeObject): ObjectRef[] {
  if (object.kind !== "CustomResourceDefinition") return [refOf(object)];
  const { group, names } = object.spec as { group: string; names: { kind: string } };
  return [refOf(object), definitionOf({ apiVersion: `${group}/v1`, kind: names.kind })];
}

/** What `object` refers to, and so is better applied after. */
export function referencesOf(object: KubeObject): ObjectRef[] {
  const { namespace } = object.metadata;
  const found: ObjectRef[] = [definitionOf(object)];
  if (namespace) found.push({ apiVersion: "v1", kind: "Namespace", name: namespace });

  function visit(value: unknown, field: string): void {
    if (Array.isArray(value)) return value.forEach((item) => visit(item, field));
    const target = NAMING_FIELDS.get(field);
    const name: unknown = isPlainObject(value) ? value.name : value;
    if (target && typeof name === "string") {
      found.push({ ...target, name, namespace: target.namespaced ? namespace : undefined });
    }
    if (isPlainObject(value)) for (const [key, child] of Object.entries(value)) visit(child, key);
  }
  visit(object.spec, "spec");

  // The API server refuses to bind a role that does not exist yet, except for its most privileged users.
  const role = object.apiVersion === RBAC && (object.roleRef as { kind: string; name: string } | undefined);
  if (role) found.push({ apiVersion: RBAC, ...role, namespace: role.kind === "Role" ? namespace : undefined });
  return found;
}
