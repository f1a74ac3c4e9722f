/** Where the backups that a runner writes itself are kept and listed. */
import type { V1PolicyRule, V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { z } from "zod";
import type { KubeObject } from "../../../core/objects.ts";
import { nameSchemas } from "../../../kubernetes/schema/metadata.ts";
import { amountSchema, explained, strictObject } from "../../../kubernetes/schema/values.ts";
import { CLAIMS } from "../../../kubernetes/workloads/claims.ts";
import { childMetadata } from "../render/metadata.ts";
import { PATHS } from "../runner-config.ts";
import type { Schedule } from "../schedule.ts";

export const storageSchema = strictObject({
  /** A claim that exists. It excludes the other two fields. Required, unless there is `size`. */
  claimName: nameSchemas.subdomain.optional(),
  /** Makes the claim `<schedule>-backups`, which can grow and outlives the schedule. Default: none. */
  size: amountSchema.optional(),
  /** Default: the cluster's. */
  storageClassName: z.string().optional(),
}).refine(
  ({ claimName, size, storageClassName }) => (claimName ? !size && !storageClassName : !!size),
  explained("This must name a claim or ask for one.", "Give claimName alone, or a size."),
);

export type Storage = z.output<typeof storageSchema>;

/** The index has no `data` here: the runner writes that. */
export function keptFor(schedule: Schedule, storage?: Storage): KubeObject[] {
  const metadata = childMetadata(schedule, schedule.config.ledger);
  const { size, storageClassName } = storage ?? {};
  const spec = { accessModes: ["ReadWriteOnce"], storageClassName, resources: { requests: { storage: size } } };
  return [{ apiVersion: "v1", kind: "ConfigMap", metadata }, ...(size ? [{ ...CLAIMS, metadata, spec }] : [])];
}

export function backupsVolume({ config }: Schedule, { claimName = config.ledger }: Storage): V1Volume {
  return { name: "backups", persistentVolumeClaim: { claimName } };
}

export function backupsMount(readOnly = false): V1VolumeMount {
  return { name: "backups", mountPath: PATHS.claim, readOnly };
}

export function allow(resource: string, verbs: string[], names?: string[], group = ""): V1PolicyRule {
  return { apiGroups: [group], resources: [resource], verbs, resourceNames: names };
}
