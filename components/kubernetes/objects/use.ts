/** Some deletions lose nothing if the live cluster shows that the object is not in use. */
import type { V1Job, V1Pod, V1RoleBinding } from "@kubernetes/client-node";
import { BACKUP_LABELS, SCHEDULE_LABELS } from "../../core/backups.ts";
import type { Cluster } from "../../core/cluster.ts";
import { unmet } from "../../core/compare.ts";
import { asksToConfirmRemoval } from "../../core/keep.ts";
import type { Live } from "../../core/objects.ts";
import { CLAIMS } from "../workloads/claims.ts";
import { destructive, type Loss, lossOfDeletion, SAFE } from "./losses.ts";

const RBAC = "rbac.authorization.k8s.io/v1";

export async function lossOfDeletingLive(live: Live, cluster: Cluster): Promise<Loss> {
  if (asksToConfirmRemoval(live)) return destructive("its sync-options ask for a confirmation");
  const { name, namespace } = live.metadata;
  const unless = (users: Live[], what: string) => (users.length === 0 ? SAFE : destructive(`${users.length} ${what}`));

  switch (`${live.apiVersion} ${live.kind}`) {
    case "batch/v1 Job": {
      const conditions = (live as Live<V1Job>).status?.conditions ?? [];
      const isOver = conditions.some(({ type, status }) => ["Complete", "Failed"].includes(type) && status === "True");
      return isOver ? SAFE : destructive("would stop it before it has finished");
    }
    case "batch/v1 CronJob":
      // It only stands in for another, whose own change or removal is what counts.
      if (live.metadata.labels?.[BACKUP_LABELS.catchUp]) return SAFE;
      return unmet(SCHEDULE_LABELS, live.metadata.labels).length === 0
        ? destructive("would end these runs of the schedule; its backups stay, and can be listed and restored")
        : lossOfDeletion(live, live);
    case "v1 Namespace": {
      const claims = await cluster.list({ ...CLAIMS, namespace: name });
      return destructive(`would delete everything in it, with ${claims.length} claim(s)`);
    }
    case "v1 ServiceAccount": {
      const pods = await cluster.list<V1Pod>({ apiVersion: "v1", kind: "Pod", namespace });
      return unless(
        pods.filter(({ spec }) => spec?.serviceAccountName === name),
        "pod(s) run under it",
      );
    }
    case `${RBAC} Role`: {
      const bindings = await cluster.list<V1RoleBinding>({ apiVersion: RBAC, kind: "RoleBinding", namespace });
      return unless(
        bindings.filter(({ roleRef }) => roleRef.kind === "Role" && roleRef.name === name),
        "binding(s) grant it",
      );
    }
    default:
      return lossOfDeletion(live, live);
  }
}
