import type { V1Pod } from "@kubernetes/client-node";
import type { Live } from "../../core/objects.ts";

export type Pod = Live<V1Pod>;

/** Why something is not ready. A hopeless one will not clear by waiting. */
export interface Blocker {
  message: string;
  hopeless?: boolean;
}

const HOPELESS_REASONS = ["InvalidImageName", "ErrImageNeverPull", "ErrImagePull", "ImagePullBackOff"];
const CRASHES_BEFORE_HOPELESS = 3;

export function isTerminating(pod: Pod): boolean {
  return pod.metadata.deletionTimestamp !== undefined;
}

export function isReady(pod: Pod): boolean {
  return !isTerminating(pod) && !!pod.status?.conditions?.some((c) => c.type === "Ready" && c.status === "True");
}

export function isRunning(pod: Pod, container: string): boolean {
  return !!pod.status?.containerStatuses?.some(({ name, state }) => name === container && state?.running);
}

/** Whether the container has ever run, as opposed to waiting for an image or a node. */
export function hasStarted({ status }: Pod, container: string): boolean {
  return !!status?.containerStatuses?.some(
    ({ name, state, restartCount }) => name === container && (restartCount > 0 || !state?.waiting),
  );
}

/** A StatefulSet's pod is named after its position. */
export function ordinalOf(name: string): number {
  return Number(name.slice(name.lastIndexOf("-") + 1));
}

export function blockerOf(pod: Pod): Blocker | undefined {
  if (isReady(pod)) return undefined;
  const is = (what: string, hopeless = false) => ({ message: `pod ${pod.metadata.name} ${what}`, hopeless });
  if (isTerminating(pod)) return is("is stopping");
  if (pod.status?.phase === "Failed")
    return is(`has failed (${pod.status.reason ?? "see its log"})`, !pod.metadata.ownerReferences?.length);

  const { conditions = [], initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const unscheduled = conditions.find((c) => c.type === "PodScheduled" && c.status === "False");
  if (unscheduled) return is(`cannot be scheduled yet (${unscheduled.message})`);

  for (const { name, image, state, restartCount } of [...initContainerStatuses, ...containerStatuses]) {
    const reason = state?.waiting?.reason ?? "";
    if (HOPELESS_REASONS.includes(reason)) return is(`cannot get the image ${image} (${reason})`, true);
    if (/^(CreateContainer(Config)?|RunContainer)Error$/.test(reason))
      return is(`cannot start (${state?.waiting?.message})`);
    // Between two back-offs a container that crashes is shown as ended.
    if (reason === "CrashLoopBackOff" || (restartCount > 0 && state?.terminated?.exitCode)) {
      const logs = `kubectl logs -n ${pod.metadata.namespace} ${pod.metadata.name} -c ${name} --previous`;
      return is(`keeps crashing (see \`${logs}\`)`, restartCount >= CRASHES_BEFORE_HOPELESS);
    }
  }
  return is("is starting");
}
