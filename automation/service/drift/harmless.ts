/** Which drift may be put back at once, with no guard run and no plan made. Pure. */
import type { V1Service } from "@kubernetes/client-node";
import type { KubeObject, Live } from "../../../components/core/objects.ts";
import { STEP_MANAGER } from "../../../components/kubernetes/client/managers.ts";
import { lossOfScale } from "../../../components/kubernetes/objects/losses.ts";
import { ownerOf } from "../../../components/kubernetes/objects/ownership.ts";
import { builtInKind } from "../../../components/kubernetes/schema/kinds.ts";
import { isWorkload } from "../../../components/kubernetes/workloads/restarts.ts";
import type { Drift } from "../../plan/detail.ts";
import type { Applied } from "./applied.ts";

/** These hold no data and run nothing. Any other kind has guards that must see it first. */
const INERT = [
  "ConfigMap",
  "Service",
  "Ingress",
  "NetworkPolicy",
  "PodDisruptionBudget",
  "HorizontalPodAutoscaler",
  "ServiceAccount",
  "Role",
  "RoleBinding",
  "ClusterRole",
  "ClusterRoleBinding",
  "LimitRange",
  "ResourceQuota",
];

export function isHarmless(
  { object, secret }: Applied,
  { what, fields }: Pick<Drift, "what" | "fields">,
  live?: Live,
): boolean {
  const isInert = !!builtInKind(object) && INERT.includes(object.kind);
  if (secret || live?.metadata.deletionTimestamp) return false;
  if (what === "deleted") return isInert;

  const changed = fields.filter(({ added }) => !added);
  // A procedure that was cut short has left the object so, and only the engine can finish it.
  if (changed.length === 0 || changed.some(({ manager }) => manager === STEP_MANAGER)) return false;
  // Another stack has adopted it. Putting the annotation back would take it from them, and let a removal delete it.
  if (ownerOf(live) !== undefined && ownerOf(live) !== ownerOf(object)) return false;
  if (lossOfScale(object, changed, object)) return false;
  const isFree = (path: string) =>
    isInert || (isWorkload(object) && !/^spec\.(template|updateStrategy|ordinals|paused)\b/.test(path));
  return changed.every(({ path }) => path.startsWith("metadata.") || isFree(path));
}

/** A deleted object as it may be applied again, best first: a Service with the address and the node ports that it had. */
export function remakesOf(object: KubeObject, last: Live | undefined): KubeObject[] {
  const [spec, had] = [object, last].map((each) => (each as V1Service | undefined)?.spec);
  if (object.kind !== "Service" || !spec || !had || (spec.type ?? "ClusterIP") !== had.type) return [object];

  const { clusterIP, clusterIPs, healthCheckNodePort } = had;
  const ports = spec.ports?.map((port) => ({
    nodePort: had.ports?.find((each) => each.port === port.port && each.protocol === (port.protocol ?? "TCP"))
      ?.nodePort,
    ...port,
  }));
  const [address, nodePorts] = [
    { clusterIP, clusterIPs },
    { healthCheckNodePort, ports },
  ];
  return [{ ...address, ...nodePorts }, address, nodePorts, {}].map((kept) => ({
    ...object,
    spec: { ...kept, ...spec, ...("ports" in kept && { ports }) },
  }));
}
