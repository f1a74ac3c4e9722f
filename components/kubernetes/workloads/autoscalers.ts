/** The replicas of a workload that an autoscaler has are that one's to set. */
import type { V2HorizontalPodAutoscalerSpec } from "@kubernetes/client-node";
import { unanswered } from "../../core/errors.ts";
import type { Context } from "../../core/kind.ts";
import type { KubeObject, Live, ManagedFields } from "../../core/objects.ts";

const AUTOSCALERS = { apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler" };

/** KEDA scales to zero and from it by itself. */
export function isAutoscalers({ manager, subresource }: ManagedFields): boolean {
  return subresource === "scale" && /^(kube-controller-manager|keda.*)$/.test(manager);
}

/** Whether an autoscaler was the last to set its replicas. */
export function wasAutoscaled(live: Live): boolean {
  return !!live.metadata.managedFields?.some(isAutoscalers);
}

/** Each pass lists a namespace once. */
const listed = new WeakMap<Context["all"], Map<string | undefined, Promise<Live[] | undefined>>>();

export async function isAutoscaled(live: Live, { cluster, all }: Context): Promise<boolean> {
  const { name, namespace } = live.metadata;
  const lists = listed.get(all) ?? listed.set(all, new Map()).get(all)!;
  if (!lists.has(namespace)) lists.set(namespace, cluster.list({ ...AUTOSCALERS, namespace }).catch(unanswered));
  const found = await lists.get(namespace);
  const declared = (all as KubeObject[]).filter(
    (each) => each.kind === AUTOSCALERS.kind && each.metadata.namespace === namespace,
  );
  const targets = [...(found ?? []), ...declared].map(
    (each) => (each.spec as V2HorizontalPodAutoscalerSpec | undefined)?.scaleTargetRef,
  );
  return targets.some((each) => each?.kind === live.kind && each.name === name) || (!found && wasAutoscaled(live));
}
