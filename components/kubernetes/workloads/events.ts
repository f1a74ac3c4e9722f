/** Why a pod is not made, or does not start, where only an Event says so. */
import { maxBy } from "es-toolkit/array";
import type { Cluster } from "../../core/cluster.ts";
import { unanswered } from "../../core/errors.ts";
import type { Live } from "../../core/objects.ts";
import { redact } from "../../core/sensitive.ts";
import { type Blocker, isReady, type Pod } from "./pods.ts";

const SHOWN_LENGTH = 600;

interface Event {
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
}

/** The latest warning of a pod that is pending, or of a workload whose pods are all well. Reading Events is optional. */
export async function warningOf(cluster: Cluster, workload: Live, pods: Pod[]): Promise<string | undefined> {
  const pending = pods.find(({ status }) => status?.phase === "Pending");
  if (!pending && !pods.every(isReady)) return undefined;
  const { namespace, uid } = (pending ?? workload).metadata;
  const fields = { type: "Warning", "involvedObject.uid": uid };
  const events = await cluster
    .list<Event>({ apiVersion: "v1", kind: "Event", namespace }, {}, fields)
    .catch(unanswered);
  // A pod's own condition says why it is not scheduled, and a refusal from before the newest pod is over.
  const since = Math.max(0, ...(pending ? [] : pods).map(({ metadata }) => Date.parse(metadata.creationTimestamp)));
  const timeOf = ({ lastTimestamp, metadata }: Live<Event>) => Date.parse(lastTimestamp ?? metadata.creationTimestamp);
  const current = events?.filter((each) => each.reason !== "FailedScheduling" && timeOf(each) >= since) ?? [];
  // The kubelet follows each failed pull with Events that only repeat the reason.
  const latest = maxBy(
    current.filter(({ message = "" }) => !/^Error: \w+$/.test(message)),
    timeOf,
  );
  return latest?.message && redact(latest.message).replaceAll(/\s+/g, " ").slice(0, SHOWN_LENGTH);
}

export function withWarning(blocker: Blocker | undefined, warning: string | undefined): Blocker | undefined {
  return blocker && warning && !blocker.message.includes(warning)
    ? { ...blocker, message: `${blocker.message}: ${warning}` }
    : blocker;
}
