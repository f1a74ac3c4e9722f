/** What the sources' restores share. */
import type { V1PersistentVolumeClaimSpec } from "@kubernetes/client-node";
import type { RestoreOptions } from "../../../core/backups.ts";
import { HoldfastError } from "../../../core/findings.ts";
import { type KubeObject, labelOf, refOf } from "../../../core/objects.ts";
import { nameSchemas } from "../../../kubernetes/schema/metadata.ts";
import { CLAIMS } from "../../../kubernetes/workloads/claims.ts";
import type { RestoreRequest } from "../schedule.ts";

/** An option that would have no effect is refused, as is one that is not a name. */
export function takeOptions(request: RestoreRequest, ...taken: (keyof RestoreOptions)[]): void {
  for (const option of ["into", "database"] as const) {
    const value = request[option];
    if (value === undefined) continue;
    if (!taken.includes(option))
      throw new HoldfastError(`--${option} means nothing for this schedule's backups. Leave it out.`);
    if (!nameSchemas.subdomain.safeParse(value).success) {
      throw new HoldfastError(`--${option} needs a Kubernetes name: lower-case letters, digits, "-" and ".".`);
    }
  }
}

/** Creating it is what keeps it from being overwritten. This only says so before the question is asked. */
export async function requireNew(object: KubeObject, { cluster }: RestoreRequest): Promise<KubeObject> {
  if (await cluster.get(refOf(object))) {
    throw new HoldfastError(
      `${labelOf(refOf(object))} exists, and a restore overwrites nothing. Give a new name with --into.`,
    );
  }
  await cluster.create(object, { dryRun: true });
  return object;
}

export function newClaim(request: RestoreRequest, spec: V1PersistentVolumeClaimSpec): Promise<KubeObject> {
  const { backup, into = backup.name, schedule } = request;
  return requireNew({ ...CLAIMS, metadata: { name: into, namespace: schedule.config.namespace }, spec }, request);
}
