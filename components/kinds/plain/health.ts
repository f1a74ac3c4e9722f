import type { V1DaemonSet, V1Deployment, V1Job } from "@kubernetes/client-node";
import type { Cluster } from "../../core/cluster.ts";
import { condition, type Health } from "../../core/health.ts";
import { type KubeObject, type Live, refOf } from "../../core/objects.ts";
import { isCleanedUp, isJob } from "../../kubernetes/objects/jobs.ts";
import { builtInKind } from "../../kubernetes/schema/kinds.ts";
import type { Claim } from "../../kubernetes/workloads/claims.ts";
import { warningOf, withWarning } from "../../kubernetes/workloads/events.ts";
import { type Blocker, blockerOf, type Pod } from "../../kubernetes/workloads/pods.ts";
import { isWorkload } from "../../kubernetes/workloads/restarts.ts";
import { podsOf, rolloutBlockerOf } from "../../kubernetes/workloads/statefulsets.ts";

export async function health(manifest: KubeObject, cluster: Cluster): Promise<Health> {
  const live = await cluster.get(refOf(manifest));
  if (!live && isCleanedUp(manifest)) {
    const summary = "it has finished, and was cleaned up";
    return { state: "Healthy", summary, isOver: true, conditions: [condition("Ready", undefined, "CleanedUp")] };
  }
  const pods = live && (isWorkload(live) || isJob(live)) ? await podsOf(cluster, live) : [];
  const isBlocked = live && builtInKind(live) && blockerOfObject(live, pods);
  const warning = isBlocked ? await warningOf(cluster, live, live.kind === "Pod" ? [live] : pods) : undefined;
  return healthOf(live, pods, warning);
}

export function healthOf(live: Live | undefined, pods: Pod[], warning?: string): Health {
  const blocker = live
    ? withWarning(blockerOfObject(live, pods), warning)
    : { message: "it does not exist", hopeless: true };
  if (!blocker) {
    const running = (live as Live<V1Job>).status?.completionTime ? "complete" : "running";
    const summary = isJob(live!) ? running : pods.length > 0 ? `${pods.length} ready` : "";
    return { state: "Healthy", summary, conditions: [condition("Ready", true, "Ready")] };
  }
  return {
    state: blocker.hopeless ? "Unhealthy" : "Progressing",
    summary: blocker.message,
    conditions: [condition("Ready", false, live ? "NotReady" : "Missing", blocker.message)],
  };
}

function blockerOfObject(live: Live, pods: Pod[]): Blocker | undefined {
  if (isWorkload(live))
    return live.kind === "StatefulSet" ? rolloutBlockerOf(live, pods) : replicaBlockerOf(live, pods);
  if (live.apiVersion === "v1" && live.kind === "Pod") {
    return (live as Pod).status?.phase === "Succeeded" ? undefined : blockerOf(live);
  }
  if (live.kind === "PersistentVolumeClaim" && (live as Claim).status?.phase === "Lost")
    return { message: "its volume is gone", hopeless: true };
  // By convention, whatever has a controller reports through one of these conditions.
  const { conditions = [] } = (live.status ?? {}) as { conditions?: Partial<Record<string, string>>[] };
  const failed = conditions.find(({ type, status }) => type === "Failed" && status === "True");
  const unready = conditions.find(({ type, status }) => type === "Ready" && status !== "True");
  const cause = failed ?? unready;
  if (cause) return { message: cause.message || cause.reason || "it is not ready", hopeless: !!failed };
  return isJob(live) ? jobBlockerOf(live, pods) : undefined;
}

/** One that is at work is well, however long that takes. */
function jobBlockerOf({ spec, status }: Live<V1Job>, pods: Pod[]): Blocker | undefined {
  if (status?.completionTime || spec?.suspend || pods.some((pod) => pod.status?.phase === "Running")) return undefined;
  const pending = pods.find((pod) => pod.status?.phase === "Pending");
  return (pending && blockerOf(pending)) ?? { message: "it has no running pod" };
}

function replicaBlockerOf(live: Live, pods: Pod[]): Blocker | undefined {
  const deployment = (live as Live<V1Deployment>).status;
  const daemonSet = (live as Live<V1DaemonSet>).status;
  const [wanted = 0, updated = 0, ready = 0, all = 0] =
    live.kind === "Deployment"
      ? [
          (live as Live<V1Deployment>).spec?.replicas,
          deployment?.updatedReplicas,
          deployment?.availableReplicas,
          deployment?.replicas,
        ]
      : [
          daemonSet?.desiredNumberScheduled,
          daemonSet?.updatedNumberScheduled,
          daemonSet?.numberAvailable,
          daemonSet?.currentNumberScheduled,
        ];
  const observed = deployment?.observedGeneration === live.metadata.generation;
  if (observed && updated === wanted && ready === wanted && all === wanted) return undefined;

  const blockers = pods.flatMap((pod) => blockerOf(pod) ?? []);
  // While pods of an earlier template are still about, a broken one may be on its way out.
  const stuck = blockers.find(({ hopeless }) => hopeless);
  const { conditions = [] } = (observed && deployment) || {};
  const refused = conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True")?.message;
  const why = refused ?? (stuck ?? blockers[0])?.message ?? `${Math.min(updated, ready)} of ${wanted} pods are ready`;
  if (conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded"))
    return { message: `it is past its progress deadline: ${why}`, hopeless: true };
  if (stuck) return { ...stuck, hopeless: observed && blockers.every(({ hopeless }) => hopeless) };
  return { message: why };
}
