/** What a kind's guards and steps do in a cluster beyond applying its objects. `holdfast doctor` asks for each. */
export interface Right {
  apiVersion: string;
  kind: string;
  subresource?: string;
  verbs: string[];
}

/** Applying an object, removing it, and watching it for drift. */
export const APPLY_VERBS = ["get", "list", "watch", "create", "patch", "delete"];

/** A WebSocket starts as a GET, and from Kubernetes 1.35 it needs `create` as well. */
export function intoPods(subresource: "exec" | "portforward"): Right {
  return { apiVersion: "v1", kind: "Pod", subresource, verbs: ["get", "create"] };
}

export const RUNS_SERVERS: Right[] = [
  { apiVersion: "v1", kind: "Pod", verbs: ["get", "list", "patch", "delete"] },
  { apiVersion: "v1", kind: "PersistentVolumeClaim", verbs: ["get", "list", "patch", "delete"] },
  { apiVersion: "storage.k8s.io/v1", kind: "StorageClass", verbs: ["get"] },
];
