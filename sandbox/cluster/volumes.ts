import { join } from "node:path";
import type { V1PersistentVolume, V1PersistentVolumeClaim, V1StorageClass } from "@kubernetes/client-node";

const PROVISIONER = "holdfast.dev/sandbox";
const PROVISIONED_BY = "pv.kubernetes.io/provisioned-by";

export const STORAGE_CLASSES: readonly V1StorageClass[] = [
  {
    metadata: { name: "standard", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: PROVISIONER,
    allowVolumeExpansion: true,
  },
  { metadata: { name: "fixed" }, provisioner: PROVISIONER, allowVolumeExpansion: false },
];

export interface Storage {
  classes: readonly V1StorageClass[];
  claims: readonly V1PersistentVolumeClaim[];
  volumes: readonly V1PersistentVolume[];
}

export type VolumeTask =
  | { kind: "provision"; name: string; volume: V1PersistentVolume; snapshot?: { name: string; namespace: string } }
  | { kind: "expand"; name: string; claim: { name: string; namespace: string }; size: string }
  | { kind: "remove"; name: string };

/** What the provisioner has left to do. Each volume is the folder of its name under `root`. */
export function volumeTasks({ classes, claims, volumes }: Storage, root: string): VolumeTask[] {
  const ours = volumes.filter((volume) => volume.metadata?.annotations?.[PROVISIONED_BY] === PROVISIONER);
  const names = new Set(ours.map((volume) => volume.metadata?.name));

  const forClaim = (claim: V1PersistentVolumeClaim): VolumeTask[] => {
    const { name = "", namespace = "", uid, deletionTimestamp } = claim.metadata ?? {};
    const size = claim.spec?.resources?.requests?.storage;
    const boundTo = claim.spec?.volumeName;
    if (size === undefined || deletionTimestamp) return [];
    if (boundTo) {
      // The API server admits only growth, and only in a class that allows it. It writes both sizes in one form.
      const grown = claim.status?.phase === "Bound" && claim.status.capacity?.storage !== size;
      return grown && boundTo === `pvc-${uid}`
        ? [{ kind: "expand", name: boundTo, claim: { name, namespace }, size }]
        : [];
    }
    const storageClass = classes.find(({ metadata }) => metadata?.name === claim.spec?.storageClassName);
    if (storageClass?.provisioner !== PROVISIONER || names.has(`pvc-${uid}`)) return [];
    const volume: V1PersistentVolume = {
      metadata: { name: `pvc-${uid}`, annotations: { [PROVISIONED_BY]: PROVISIONER } },
      spec: {
        accessModes: claim.spec?.accessModes,
        capacity: { storage: size },
        claimRef: { apiVersion: "v1", kind: "PersistentVolumeClaim", name, namespace, uid },
        hostPath: { path: join(root, `pvc-${uid}`), type: "Directory" },
        persistentVolumeReclaimPolicy: storageClass.reclaimPolicy,
        storageClassName: claim.spec?.storageClassName,
      },
    };
    const source = claim.spec?.dataSource;
    const snapshot = source?.kind === "VolumeSnapshot" ? { name: source.name, namespace } : undefined;
    return [{ kind: "provision", name: `pvc-${uid}`, volume, snapshot }];
  };

  const removals = ours
    .filter(({ spec, status }) => status?.phase === "Released" && spec?.persistentVolumeReclaimPolicy === "Delete")
    .filter(({ metadata }) => !metadata?.deletionTimestamp)
    .map(({ metadata }): VolumeTask => ({ kind: "remove", name: metadata?.name ?? "" }));
  return [...claims.flatMap(forClaim), ...removals];
}
