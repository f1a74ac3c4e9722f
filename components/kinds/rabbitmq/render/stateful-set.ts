import type { V1PersistentVolumeClaim, V1StatefulSet, V1StatefulSetSpec } from "@kubernetes/client-node";
import { deletesData } from "../../../core/annotations.ts";
import type { Rendered } from "../../../core/objects.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { baseLabelsOf, childMetadata, selectorOf, withExtra } from "./metadata.ts";
import { DATA_VOLUME, namesOf } from "./names.ts";
import { type PodTemplate, podTemplate } from "./pod.ts";
import { isPersistent, replicasOf } from "./settings.ts";

export type StatefulSet = Rendered<V1StatefulSet> & {
  spec: V1StatefulSetSpec & { replicas: number; template: PodTemplate };
};

/** No annotations of the manifest: claim templates cannot change, so editing one would replace the StatefulSet. */
function dataClaim({ metadata, spec: { persistence } }: RabbitmqManifest): V1PersistentVolumeClaim {
  return {
    metadata: { name: DATA_VOLUME, labels: baseLabelsOf(metadata.name) },
    spec: {
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: persistence.storage } },
      storageClassName: persistence.storageClassName,
    },
  };
}

function claimTemplates(manifest: RabbitmqManifest): V1PersistentVolumeClaim[] {
  if (!isPersistent(manifest)) return [];
  const overridden = manifest.spec.override.statefulSet?.spec?.volumeClaimTemplates;
  const claims: V1PersistentVolumeClaim[] = overridden?.length ? overridden : [dataClaim(manifest)];
  // The server's defaults are spelt out, since any difference in this list plans a replacement.
  return claims.map(({ metadata, spec }) => ({
    apiVersion: "v1",
    kind: "PersistentVolumeClaim",
    metadata: { ...metadata, namespace: manifest.metadata.namespace },
    spec: { ...spec, volumeMode: spec?.volumeMode ?? "Filesystem" },
  }));
}

export function renderStatefulSet(manifest: RabbitmqManifest, fallbackImage: string): StatefulSet {
  const { name } = manifest.metadata;
  const names = namesOf(name);
  const { metadata: extra, spec: override } = manifest.spec.override.statefulSet ?? {};
  const retention = override?.persistentVolumeClaimRetentionPolicy;
  return {
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: withExtra(childMetadata(manifest, names.statefulSet), extra),
    spec: {
      replicas: replicasOf(manifest),
      selector: override?.selector ?? { matchLabels: selectorOf(name) },
      serviceName: override?.serviceName || names.nodesService,
      podManagementPolicy: override?.podManagementPolicy ?? "Parallel",
      updateStrategy: override?.updateStrategy ?? { type: "RollingUpdate", rollingUpdate: { partition: 0 } },
      minReadySeconds: override?.minReadySeconds,
      persistentVolumeClaimRetentionPolicy: {
        whenDeleted: retention?.whenDeleted ?? (deletesData(manifest) ? "Delete" : "Retain"),
        whenScaled: retention?.whenScaled ?? "Retain",
      },
      volumeClaimTemplates: claimTemplates(manifest),
      template: podTemplate(manifest, fallbackImage),
    },
  };
}
