import type { V1PodTemplateSpec, V1StatefulSetSpec } from "@kubernetes/client-node";
import type { Cluster } from "../../core/cluster.ts";
import { type Difference, differences, unmet } from "../../core/compare.ts";
import type { KubeObject, Live } from "../../core/objects.ts";
import { FIELD_MANAGER } from "../client/managers.ts";
import { ordinalOf, type Pod } from "./pods.ts";
import { firstRolledOrdinal } from "./statefulsets.ts";

type Spec = Partial<Pick<V1StatefulSetSpec, "selector" | "updateStrategy" | "replicas">> & {
  template?: V1PodTemplateSpec;
};
const specOf = (object: KubeObject) => (object.spec ?? {}) as Spec;

/** Stamps that restart pods by appearing. Dropping one would restart them again. */
const RESTART_STAMPS = ["kubectl.kubernetes.io/restartedAt"];

export function isWorkload({ apiVersion, kind }: KubeObject): boolean {
  return apiVersion === "apps/v1" && ["StatefulSet", "Deployment", "DaemonSet"].includes(kind);
}

export function withTemplateAnnotations<T extends KubeObject>(object: T, annotations: Record<string, string>): T {
  if (Object.keys(annotations).length === 0) return object;
  const { template = {} } = specOf(object);
  const metadata = { ...template.metadata, annotations: { ...annotations, ...template.metadata?.annotations } };
  return { ...object, spec: { ...specOf(object), template: { ...template, metadata } } };
}

export function keepRestartStamps<T extends KubeObject>(
  desired: T,
  running: Record<string, string> = {},
  more: string[] = [],
): T {
  const stamps = Object.entries(running).filter(([key]) => [...RESTART_STAMPS, ...more].includes(key));
  return withTemplateAnnotations(desired, Object.fromEntries(stamps));
}

/** How the live pod template differs from the desired one taken whole, with the server's defaults on both sides. */
export async function templateDifferences(cluster: Cluster, desired: KubeObject, live: Live): Promise<Difference[]> {
  const { resourceVersion: _any, ...metadata } = live.metadata;
  const spec = { ...specOf(live), template: specOf(desired).template };
  const replaced = await cluster.tryReplacing({ ...live, metadata, spec });
  return differences(specOf(live).template, specOf(replaced).template);
}

/** Whether applying `desired` changes the pod template. Only the server knows, as it depends on who owns each field. */
export async function willRoll(cluster: Cluster, desired: KubeObject, live: Live): Promise<boolean> {
  const { template } = specOf(desired);
  if (unmet(template, specOf(live).template).length > 0) return true;
  if (!live.metadata.managedFields?.some(({ manager }) => manager === FIELD_MANAGER)) return false;
  const applied = await cluster.apply({ ...desired, spec: { ...specOf(live), template } }, { dryRun: true });
  return differences(specOf(live).template, specOf(applied).template).length > 0;
}

/** The provider absorbs what `kubectl edit` added, and so removes it, whenever it updates the object at all. */
export async function rollsIfUpdated(cluster: Cluster, desired: KubeObject, live: Live): Promise<boolean> {
  const editedByHand = live.metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager.startsWith("kubectl") && "f:template" in Object(fieldsV1?.["f:spec"]),
  );
  return !!editedByHand && (await templateDifferences(cluster, desired, live)).length > 0;
}

/** The pods that restart if the template of the workload `desired` changes. */
export function restartedBy(desired: KubeObject, pods: Pod[]): string[] {
  const names = pods.map((pod) => pod.metadata.name);
  const spec = specOf(desired);
  if (desired.kind !== "StatefulSet") return spec.updateStrategy?.type === "OnDelete" ? [] : names;
  return names.filter(
    (name) => ordinalOf(name) >= firstRolledOrdinal(spec) && ordinalOf(name) < (spec.replicas ?? Infinity),
  );
}
