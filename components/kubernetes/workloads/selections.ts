/** What Kubernetes makes for an object, and what its health therefore depends on. Pure. */
import type { V1StatefulSet } from "@kubernetes/client-node";
import type { Selection } from "../../core/kind.ts";
import type { KubeObject } from "../../core/objects.ts";
import { CLAIMS } from "./claims.ts";
import { isWorkload } from "./restarts.ts";

export function selectionsOfObject(object: KubeObject): Selection[] {
  const { name, namespace } = object.metadata;
  const pods = { apiVersion: "v1", kind: "Pod", namespace };
  if (object.apiVersion === "batch/v1" && object.kind === "Job")
    return [{ ...pods, labels: { "batch.kubernetes.io/job-name": name } }];
  if (!isWorkload(object)) return [];
  const { selector, volumeClaimTemplates = [] } = (object as V1StatefulSet).spec ?? {};
  const labels = selector?.matchLabels ?? {};
  return [{ ...pods, labels }, ...(volumeClaimTemplates.length > 0 ? [{ ...CLAIMS, namespace, labels }] : [])];
}
