/** StatefulSets hold data, and Pulumi would replace one to change certain fields. This keeps that from happening. */
import type { V1PersistentVolumeClaim, V1StatefulSet, V1StatefulSetSpec } from "@kubernetes/client-node";
import { omit, pick } from "es-toolkit/object";
import type { Cluster } from "../../core/cluster.ts";
import { differences, unmet } from "../../core/compare.ts";
import { type FieldPath, type Finding, formatPath, refusal } from "../../core/findings.ts";
import type { Live, Rendered } from "../../core/objects.ts";
import { type Blocker, blockerOf, isTerminating, ordinalOf, type Pod } from "./pods.ts";

export type StatefulSet = Live<V1StatefulSet>;

/** What an unset field means, for each field whose change the provider makes by deleting and creating. */
const FIXED = {
  selector: undefined,
  serviceName: "",
  podManagementPolicy: "OrderedReady",
  revisionHistoryLimit: 10,
  volumeClaimTemplates: undefined,
} as const;
export type FixedField = keyof typeof FIXED;
export const FIXED_FIELDS = Object.keys(FIXED) as FixedField[];

/** For `Child.fixed`: the live values where the object exists, so that even a create over it changes none of them. */
export function fixedFieldsOf(source: Rendered<V1StatefulSet>): Record<FixedField, unknown> {
  const spec = { ...source.spec, volumeClaimTemplates: claimTemplatesOf(source) };
  return Object.fromEntries(FIXED_FIELDS.map((field) => [field, spec[field]])) as Record<FixedField, unknown>;
}

/** Without owner references, which would tie every future claim to something that may be deleted. */
export function claimTemplatesOf({ spec }: Rendered<V1StatefulSet>): V1PersistentVolumeClaim[] | undefined {
  return spec?.volumeClaimTemplates?.map((template) => ({
    ...omit(template, ["status"]),
    metadata: pick(template.metadata ?? {}, ["name", "namespace", "labels", "annotations"]),
  }));
}

/** Refuses a change to any of `fields`. `at` says where the manifest sets the StatefulSet's `spec`. */
export function guardFixedFields(
  desired: Rendered<V1StatefulSet>,
  live: Rendered<V1StatefulSet>,
  fields: readonly FixedField[],
  at: FieldPath,
): Finding[] {
  return fields.flatMap((field) => {
    const [from, to] = [live.spec?.[field] ?? FIXED[field], desired.spec?.[field] ?? FIXED[field]];
    const lengthDiffers = (from as unknown[] | undefined)?.length !== (to as unknown[] | undefined)?.length;
    const [first] = field === "volumeClaimTemplates" && !lengthDiffers ? unmet(to, from) : differences(from, to);
    if (!first) return [];
    const show = (value: unknown) => JSON.stringify(value) ?? "unset";
    return refusal(
      [...at, field],
      `${formatPath([field, ...first.path])} of StatefulSet ${live.metadata.name} is ${show(first.from)} and ` +
        `cannot become ${show(first.to)} without deleting the StatefulSet.`,
      "Put the value back, or make a new one under another name and move to it.",
    );
  });
}

/** Also serves for a Deployment or a DaemonSet. */
export async function podsOf(cluster: Cluster, set: Rendered<V1StatefulSet>): Promise<Pod[]> {
  const { name, namespace } = set.metadata;
  const pods: Pod[] = await cluster.list({ apiVersion: "v1", kind: "Pod", namespace }, set.spec?.selector.matchLabels);
  if (set.kind !== "StatefulSet") return pods.filter((pod) => pod.metadata.name.startsWith(`${name}-`));
  return pods
    .filter((pod) => pod.metadata.name === `${name}-${ordinalOf(pod.metadata.name)}`)
    .toSorted((a, b) => ordinalOf(a.metadata.name) - ordinalOf(b.metadata.name));
}

/** The lowest ordinal that the controller restarts by itself when the template changes. */
export function firstRolledOrdinal({ updateStrategy }: Pick<V1StatefulSetSpec, "updateStrategy">): number {
  return updateStrategy?.type === "OnDelete" ? Infinity : (updateStrategy?.rollingUpdate?.partition ?? 0);
}

/** Whether the controller is to replace the pod with one of the present template. */
export function isStale({ metadata }: Pod, set: StatefulSet): boolean {
  const isRolled = ordinalOf(metadata.name) >= firstRolledOrdinal(set.spec ?? {});
  return isRolled && metadata.labels?.["controller-revision-hash"] !== set.status?.updateRevision;
}

/** What keeps a StatefulSet from having every pod ready on its present template. */
export function rolloutBlockerOf(set: StatefulSet, pods: Pod[]): Blocker | undefined {
  const { name, generation } = set.metadata;
  if (set.status?.observedGeneration !== generation) return { message: `StatefulSet ${name} is being picked up` };

  const replicas = set.spec?.replicas ?? 1;
  const blockers = pods.flatMap((pod) => {
    const blocker = blockerOf(pod);
    // The controller is about to replace a stale pod, which may be the very cure.
    return blocker ? { ...blocker, hopeless: blocker.hopeless && !isStale(pod, set) } : [];
  });
  const stopping = pods.find(isTerminating);
  const blocker = blockers.find(({ hopeless }) => hopeless) ?? (stopping && blockerOf(stopping)) ?? blockers[0];
  if (blocker) return blocker;
  if (pods.length !== replicas) return { message: `StatefulSet ${name} has ${pods.length} of ${replicas} pods` };
  const stale = pods.findLast((pod) => isStale(pod, set));
  return stale && { message: `pod ${stale.metadata.name} is due to restart` };
}
