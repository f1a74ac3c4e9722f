/** What editing or deleting a Kubernetes object costs. Whatever is not shown here to lose nothing is destructive. Pure. */
import get from "es-toolkit/compat/get";
import type { Effect } from "../../core/impact.ts";
import { groupOf, type ObjectRef } from "../../core/objects.ts";

export type Loss = Pick<Effect, "impact" | "stake">;
export type TypeName = Pick<ObjectRef, "apiVersion" | "kind">;

export interface Edit {
  /** As in `spec.ports[0].name`. */
  path: string;
  from?: unknown;
  to?: unknown;
}

export const SAFE: Loss = { impact: "safe" };
export const destructive = (stake: string): Loss => ({ impact: "destructive", stake });

/** Anyone can name a kind `Role`, so a kind is known only together with its group. */
export function isOneOf(kinds: Record<string, string>): (type: TypeName) => boolean {
  return ({ apiVersion, kind }) => {
    const group = groupOf(apiVersion);
    return Object.hasOwn(kinds, group) && kinds[group]!.split(" ").includes(kind);
  };
}

const RBAC = "rbac.authorization.k8s.io";
const runsPods = isOneOf({ "": "Pod", apps: "Deployment DaemonSet ReplicaSet" });
const scales = isOneOf({ apps: "Deployment StatefulSet ReplicaSet" });
const isStatefulSet = isOneOf({ apps: "StatefulSet" });
const isService = isOneOf({ "": "Service" });
const isAutoscaler = isOneOf({ autoscaling: "HorizontalPodAutoscaler" });
const isQuota = isOneOf({ "": "LimitRange ResourceQuota" });
const isCronJob = isOneOf({ batch: "CronJob" });
const grants = isOneOf({ [RBAC]: "Role RoleBinding ClusterRole ClusterRoleBinding" });
const guards = isOneOf({
  "networking.k8s.io": "NetworkPolicy",
  policy: "PodDisruptionBudget",
  "admissionregistration.k8s.io":
    "ValidatingWebhookConfiguration MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
});
/** A kind adds and drops these as its manifest needs them. */
export const isAccessory = isOneOf({ "": "ServiceAccount", [RBAC]: "Role RoleBinding", policy: "PodDisruptionBudget" });
/** But for the fields that are looked at below, the former value of a field of these holds nothing. */
const isEditable = isOneOf({
  "": "ConfigMap Secret Service ServiceAccount Namespace Pod PersistentVolume PersistentVolumeClaim LimitRange ResourceQuota",
  apps: "Deployment DaemonSet ReplicaSet StatefulSet",
  autoscaling: "HorizontalPodAutoscaler",
  batch: "CronJob Job",
  "networking.k8s.io": "Ingress IngressClass",
  "scheduling.k8s.io": "PriorityClass",
  "storage.k8s.io": "StorageClass",
});

/** What can be said of a deletion from the object alone. */
export function lossOfDeletion(type: TypeName, object?: unknown): Loss {
  if (runsPods(type)) return { impact: "disruptive" };
  if (isAutoscaler(type)) return SAFE;
  if (guards(type) || isQuota(type)) return destructive("what it guards would be left unguarded");
  if (grants(type)) return destructive("whoever relies on it would lose those rights");
  if (isCronJob(type)) return destructive("its jobs would no longer run");
  if (isStatefulSet(type) && deletesClaims(object, "whenDeleted"))
    return destructive("would delete its claims, since whenDeleted is Delete");
  return { impact: "destructive" };
}

function deletesClaims(set: unknown, when: "whenDeleted" | "whenScaled"): boolean {
  return get(set, ["spec", "persistentVolumeClaimRetentionPolicy", when]) === "Delete";
}

/** What holds whoever wrote the object, and when drift is put back: an address or replicas are given up. */
export function lossOfScale(type: TypeName, edits: Edit[], wanted: unknown): Loss | undefined {
  const at = (path: string) => edits.find((edit) => edit.path === path);
  const service = isService(type) ? at("spec.type") : undefined;
  if (service?.from === "LoadBalancer") return destructive("would give up its load balancer's address");
  if (service?.from === "NodePort" && service.to !== "LoadBalancer") return destructive("would give up its node ports");

  const replicas = scales(type) ? at("spec.replicas") : undefined;
  const [from, to] = [Number(replicas?.from ?? 1), Number(replicas?.to ?? 1)];
  if (to >= from) return undefined;
  if (isStatefulSet(type) && deletesClaims(wanted, "whenScaled"))
    return destructive(`would delete the claims of ${from - to} of ${from} pods, since whenScaled is Delete`);
  if (replicas?.to === undefined) return destructive(`without replicas, Kubernetes would keep 1 of ${from} pods`);
  return { impact: "disruptive" };
}

/** For a plain object, whose edits no kind has judged. */
export function lossOfEdit(type: TypeName, edits: Edit[]): Loss | undefined {
  const core = groupOf(type.apiVersion) === "" ? type.kind : "";
  const isMetadata = ({ path }: Edit) => /^metadata\b/.test(path);
  const has = (pattern: RegExp, test: (edit: Edit) => boolean) =>
    edits.some((edit) => pattern.test(edit.path) && test(edit));
  const mentions = (value: unknown, text: string) => JSON.stringify(value ?? "").includes(text);
  const isTaken = ({ from }: Edit) => from !== undefined;

  const security = "pod-security.kubernetes.io/enforce";
  if (core === "Namespace" && has(/^metadata\.labels/, (edit) => isTaken(edit) && mentions(edit, security)))
    return destructive("may let in pods that it refuses today");
  if (edits.every(isMetadata)) return undefined;
  if (guards(type)) return destructive("may guard less than it does today");
  if (grants(type))
    return has(/^(?!metadata)/, isTaken) ? destructive("may take away rights that are in use") : undefined;
  if (core === "Secret" && has(/^(data|stringData)\b/, ({ to }) => to === undefined))
    return destructive("would delete a value that may have no other copy");
  if (
    has(/^spec\.persistentVolume(ReclaimPolicy|ClaimRetentionPolicy)/, ({ to }) =>
      /Delete|Recycle/.test(JSON.stringify(to ?? "")),
    )
  )
    return destructive("Kubernetes would delete data that it keeps today");
  if (isCronJob(type) && has(/^spec\.suspend$/, ({ to }) => to === true))
    return destructive("its jobs would no longer run");
  return isEditable(type) ? undefined : destructive(`holdfast cannot tell what this does to a ${type.kind}`);
}
