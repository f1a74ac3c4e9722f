/**
 * Leaves out what the API server would not store. An input that never comes back reads as drift on every pass.
 * Empty structures stay, because they mean something: `emptyDir: {}`, `namespaceSelector: {}`.
 */

/** Free-form maps. They vanish when empty, but keep entries whose value is empty. */
const MAPS = new Set([
  "annotations",
  "data",
  "labels",
  "limits",
  "matchLabels",
  "nodeSelector",
  "overhead",
  "requests",
  "volumeAttributes",
]);

/** Fields in which the API tells an empty string from none. `parent.field` where the name alone is ambiguous. */
const KEEPS_EMPTY = new Set([
  "apiGroup",
  "storageClassName",
  "volumeAttributesClassName",
  "options.value",
  "csi.fsType",
]);

/** Flags and numbers in which it cannot tell `false` or 0 from none. */
const DROPS_ZERO = new Set([
  "failureThreshold",
  "healthCheckNodePort",
  "hostIPC",
  "hostNetwork",
  "hostPID",
  "hostPort",
  "initialDelaySeconds",
  "minReadySeconds",
  "nodePort",
  "periodSeconds",
  "publishNotReadyAddresses",
  "stdin",
  "stdinOnce",
  "successThreshold",
  "targetPort",
  "timeoutSeconds",
  "tty",
  "nfs.readOnly",
  "persistentVolumeClaim.readOnly",
  "volumeMounts.readOnly",
]);

function isIn(fields: Set<string>, field: string, parent: string): boolean {
  return fields.has(field) || fields.has(`${parent}.${field}`);
}

function isDropped(value: unknown, field: string, parent: string): boolean {
  if (value === undefined || value === null) return true;
  if (value === "") return !isIn(KEEPS_EMPTY, field, parent);
  if (value === false || value === 0) return isIn(DROPS_ZERO, field, parent);
  if (Array.isArray(value)) return value.length === 0;
  return MAPS.has(field) && Object.keys(value).length === 0;
}

function prune(value: unknown, field: string): unknown {
  if (Array.isArray(value)) return value.map((item) => prune(item, field));
  if (typeof value !== "object" || value === null) return value;
  if (MAPS.has(field)) return { ...value };
  const kept: Record<string, unknown> = {};
  for (const key of Object.keys(value)) {
    const item = (value as Record<string, unknown>)[key];
    if (!isDropped(item, key, field)) kept[key] = prune(item, key);
  }
  return kept;
}

/** A deep copy, so the result shares nothing with the manifest or with another child. */
export function pruned<T>(value: T): T {
  return prune(value, "") as T;
}
