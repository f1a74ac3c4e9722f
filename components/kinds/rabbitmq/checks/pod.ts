/** What a pod override may not hold: what the operator's webhook refuses, and what it would undo without a word. */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { type FieldPath, type Finding, refusal } from "../../../core/findings.ts";
import { itemType, table } from "../../../kubernetes/schema/table.ts";
import { isObject } from "../../../kubernetes/schema/values.ts";

const HOST_NAMESPACES = ["hostPID", "hostNetwork", "hostIPC"] as const;
const ESCALATIONS = [
  ["privileged", true],
  ["allowPrivilegeEscalation", true],
  ["runAsUser", 0],
  ["runAsNonRoot", false],
  ["readOnlyRootFilesystem", false],
] as const;

function* escalations({ securityContext }: V1Container, container: FieldPath): Generator<Finding> {
  const at = [...container, "securityContext"];
  for (const [field, value] of ESCALATIONS) {
    if (securityContext?.[field] !== value) continue;
    yield refusal([...at, field], `${field}: ${value} would give a container more privilege.`, "Remove the field.");
  }
  const added = securityContext?.capabilities?.add;
  if (added?.length) {
    const message = `Adding ${added.join(", ")} would give a container more privilege.`;
    yield refusal([...at, "capabilities", "add"], message, "Remove the field.");
  }
}

/** List items that a merge could not place, because their key is missing or empty. */
function* unkeyedItems(type: string, value: unknown, at: FieldPath): Generator<Finding> {
  if (!isObject(value)) return;
  const { fields, merge = {} } = table.types[type] ?? { fields: {} };
  for (const [field, key] of Object.entries(merge)) {
    const items: unknown = value[field];
    if (!Array.isArray(items)) continue;
    for (const [index, item] of items.entries()) {
      const path = [...at, field, index];
      if (isObject(item) && !item[key]) yield refusal(path, `This item has no ${key}.`, `Give it its ${key}.`);
      yield* unkeyedItems(itemType(fields[field] ?? ""), item, path);
    }
  }
}

/** Paths are relative to the pod spec. */
export function* podOverrideRefusals(pod: Partial<V1PodSpec>): Generator<Finding> {
  for (const field of HOST_NAMESPACES) {
    if (pod[field]) yield refusal([field], `${field}: true would open the node to the pod.`, "Remove the field.");
  }
  for (const field of ["serviceAccountName", "serviceAccount"] as const) {
    if (!pod[field]) continue;
    const fix = "Remove the field, and grant what is needed to the ServiceAccount <name>-server.";
    yield refusal([field], `The pods cannot run as "${pod[field]}".`, fix);
  }
  if (pod.automountServiceAccountToken === false) {
    yield refusal(["automountServiceAccountToken"], "The pods always mount their token.", "Remove the field.");
  }
  if (pod.ephemeralContainers?.length) {
    yield refusal(["ephemeralContainers"], "A pod template cannot hold these.", "Use `kubectl debug` on a pod.");
  }
  for (const [index, { name, hostPath }] of (pod.volumes ?? []).entries()) {
    if (!hostPath) continue;
    const message = `Volume "${name}" would open the node's files to the pod.`;
    yield refusal(["volumes", index, "hostPath"], message, "Use a claim, a ConfigMap, a Secret or an emptyDir.");
  }
  for (const list of ["containers", "initContainers"] as const) {
    for (const [index, container] of (pod[list] ?? []).entries()) yield* escalations(container, [list, index]);
  }
  yield* unkeyedItems("core.v1.PodSpec", pod, []);
}
