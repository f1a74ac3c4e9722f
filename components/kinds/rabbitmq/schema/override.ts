/** `spec.override`: the escape hatch for the StatefulSet and the client Service. */
import type {
  V1LabelSelector,
  V1PersistentVolumeClaimSpec,
  V1PodSpec,
  V1ServiceSpec,
  V1StatefulSetUpdateStrategy,
} from "@kubernetes/client-node";
import { z } from "zod";
import { annotationsSchema, kube, kubeShape, labelsSchema, strictObject } from "../../../kubernetes/schema/schema.ts";
import { typeEntry } from "../../../kubernetes/schema/table.ts";
import { podOverrideRefusals } from "../checks/pod.ts";

const extraMetadata = {
  /** Added unfiltered, and winning over holdfast's own. Default: none. */
  labels: labelsSchema.optional(),
  /** Added unfiltered, and winning over holdfast's own. Default: none. */
  annotations: annotationsSchema.optional(),
};

type PodOverride = Partial<V1PodSpec>;

// Lazy, so that a manifest without this override does not pay for building a pod's schema.
const podSchema = z.lazy(() => {
  const shape = kubeShape("core.v1.PodSpec");
  const pod = strictObject({ ...shape, containers: z.optional(shape.containers ?? z.never()) });
  return (pod as z.ZodType<PodOverride, PodOverride>).superRefine((value, context) => {
    for (const { field, message, fix } of podOverrideRefusals(value)) {
      context.addIssue({ code: "custom", path: [...field], message, params: { fix } });
    }
  });
});

const claimTemplateSchema = strictObject({
  /** Default: `v1`. */
  apiVersion: z.literal("v1").optional(),
  /** Default: `PersistentVolumeClaim`. */
  kind: z.literal("PersistentVolumeClaim").optional(),
  /** Required. */
  metadata: strictObject({
    /** The volume's name in mounts. Required. */
    name: z.string().min(1),
    /** Default, whatever this says: the cluster's. */
    namespace: z.string().optional(),
    ...extraMetadata,
  }),
  /** The claim's own spec. Required. */
  spec: kube<V1PersistentVolumeClaimSpec>("core.v1.PersistentVolumeClaimSpec"),
});

const retention = z.enum(["Retain", "Delete"]).optional();

const statefulSetSpecSchema = strictObject({
  /** Beats `spec.replicas`. Default: `spec.replicas`. */
  replicas: z.int32().min(0).optional(),
  /** Fixed once the cluster exists. Default: `app.kubernetes.io/name: <name>`. */
  selector: kube<V1LabelSelector>("meta.v1.LabelSelector").optional(),
  /** Fixed once the cluster exists; node names do not follow it. Default: `<name>-nodes`. */
  serviceName: z.string().optional(),
  /** Fixed once the cluster exists. Default: `Parallel`. */
  podManagementPolicy: z.enum(["Parallel", "OrderedReady"]).optional(),
  /** Default: a rolling update with partition 0. */
  updateStrategy: kube<V1StatefulSetUpdateStrategy>("apps.v1.StatefulSetUpdateStrategy").optional(),
  /** Seconds that a pod must be ready before a roll goes on. Default: 0. */
  minReadySeconds: z.int32().min(0).optional(),
  /** `Delete` needs the annotation `holdfast.dev/delete-data`. Default: `Retain` for both. */
  persistentVolumeClaimRetentionPolicy: strictObject({
    /** Default: `Retain`. */
    whenDeleted: retention,
    /** Default: `Retain`. */
    whenScaled: retention,
  }).optional(),
  /** Replaces the whole list, so it must hold `persistence`. Default: the one claim of `spec.persistence`. */
  volumeClaimTemplates: z.array(claimTemplateSchema).optional(),
  /** For the pods, so a change restarts them. Default: none. */
  template: strictObject({
    /** For the pods, so a change restarts them. Default: none. */
    metadata: strictObject({
      /** Kubernetes names the pods, whatever this says. Default: none. */
      name: z.string().optional(),
      /** Default, whatever this says: the cluster's. */
      namespace: z.string().optional(),
      ...extraMetadata,
    }).optional(),
    /** Merged into the pod as a strategic merge patch. Default: none. */
    spec: podSchema.optional(),
  }).optional(),
});

export const overrideSchema = strictObject({
  /** Default: none. */
  statefulSet: strictObject({
    /** For the StatefulSet itself. Default: none. */
    metadata: strictObject(extraMetadata).optional(),
    /** Default: none. */
    spec: statefulSetSpecSchema.optional(),
  }).optional(),
  /** For the client Service. Default: none. */
  service: strictObject({
    /** Default: none. */
    metadata: strictObject(extraMetadata).optional(),
    /** Merged into the client Service as a strategic merge patch. Default: none. */
    spec: kube<V1ServiceSpec>("core.v1.ServiceSpec").optional(),
  }).optional(),
});

const HOMES = [
  ["core.v1.PodSpec", "statefulSet.spec.template.spec"],
  ["core.v1.Container", "statefulSet.spec.template.spec.containers, in the one named rabbitmq"],
  ["apps.v1.StatefulSetSpec", "statefulSet.spec"],
  ["core.v1.ServiceSpec", "service.spec"],
] as const;

/** Where a field of Kubernetes goes that was written at the top of `spec`. */
export function homeInOverride(field: string): string | undefined {
  const [, home] = HOMES.find(([type]) => field !== "name" && Object.hasOwn(typeEntry(type).fields, field)) ?? [];
  return home && `It is a field of Kubernetes. Put it under spec.override.${home}.`;
}
