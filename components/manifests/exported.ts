/** Turns the output of `kubectl get -o yaml` back into what its author would have written. */
import { type Finding, warning } from "../core/findings.ts";
import { isObject, type JsonObject } from "../kubernetes/schema/values.ts";

const SERVER_METADATA = [
  "creationTimestamp",
  "deletionGracePeriodSeconds",
  "deletionTimestamp",
  "generation",
  "managedFields",
  "resourceVersion",
  "selfLink",
  "uid",
];

/** Usually set by controllers, but a person can write them too, and must then hear that they have no effect. */
const CONTROLLER_METADATA = ["finalizers", "generateName", "ownerReferences"];

const BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller";
const SERVER_ANNOTATIONS = [
  BOUND_BY_CONTROLLER,
  "batch.kubernetes.io/job-tracking",
  "cloud.google.com/neg-status",
  "deployment.kubernetes.io/desired-replicas",
  "deployment.kubernetes.io/max-replicas",
  "deployment.kubernetes.io/revision",
  "deployment.kubernetes.io/revision-history",
  "deprecated.daemonset.template.generation",
  "endpoints.kubernetes.io/last-change-trigger-time",
  "kubectl.kubernetes.io/last-applied-configuration",
  "kubernetes.io/service-account.uid",
  "pv.kubernetes.io/bind-completed",
  "volume.beta.kubernetes.io/storage-provisioner",
  "volume.kubernetes.io/selected-node",
  "volume.kubernetes.io/storage-provisioner",
  "volume.kubernetes.io/storage-resizer",
];

const JOB_UID_LABELS = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/** What one cluster allocated to one object. Applied anywhere else, or after a deletion, it fails or never binds. */
const ALLOCATED: Record<string, (object: JsonObject) => void> = {
  "v1 Service": ({ spec }) => {
    if (at(spec).clusterIP !== "None") drop(spec, ["clusterIP", "clusterIPs"]);
    drop(spec, ["healthCheckNodePort"]);
  },
  "v1 PersistentVolumeClaim": ({ metadata, spec }) => {
    if (at(metadata, "annotations")[BOUND_BY_CONTROLLER]) drop(spec, ["volumeName"]);
  },
  "v1 PersistentVolume": ({ spec }) => drop(at(spec, "claimRef"), ["uid", "resourceVersion"]),
  "v1 Secret": (secret) => {
    if (secret.type === "kubernetes.io/service-account-token") drop(secret, ["data"]);
  },
  "batch/v1 Job": ({ metadata, spec }) => {
    if (at(spec).manualSelector) return;
    drop(spec, ["selector"]);
    drop(at(metadata, "labels"), JOB_UID_LABELS);
    drop(at(spec, "template", "metadata", "labels"), JOB_UID_LABELS);
  },
  "rbac.authorization.k8s.io/v1 ClusterRole": (role) => {
    if (role.aggregationRule) drop(role, ["rules"]);
  },
};

/** Removes, in place, what servers and controllers write. Returns warnings of anything removed that a person wrote. */
export function dropServerFields(object: JsonObject, ignoredFinalizers: readonly unknown[] = []): Finding[] {
  const metadata = at(object.metadata);
  const { finalizers } = metadata;
  if (Array.isArray(finalizers) && finalizers.every((name) => ignoredFinalizers.includes(name))) {
    drop(metadata, ["finalizers"]);
  }
  const exported = Boolean(metadata.uid ?? metadata.resourceVersion);
  const ignored = exported ? [] : CONTROLLER_METADATA.filter((field) => metadata[field] != null);

  if (exported) ALLOCATED[`${String(object.apiVersion)} ${String(object.kind)}`]?.(object);
  drop(object, ["status"]);
  drop(metadata, [...SERVER_METADATA, ...CONTROLLER_METADATA]);
  drop(metadata.annotations, SERVER_ANNOTATIONS);
  if (isObject(metadata.annotations) && Object.keys(metadata.annotations).length === 0) drop(metadata, ["annotations"]);

  return ignored.map((field) => warning(["metadata", field], "holdfast does not apply this field.", "Remove it."));
}

/** The object at a path, or an empty one: nothing has been checked yet. */
function at(value: unknown, ...path: string[]): JsonObject {
  return path.reduce((parent: JsonObject, key) => at(parent[key]), isObject(value) ? value : {});
}

function drop(object: unknown, fields: string[]): void {
  for (const field of fields) delete at(object)[field];
}
