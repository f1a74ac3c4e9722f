/** Asks every running node, since one that has formed a cluster of its own looks well to itself. */
import { groupBy } from "es-toolkit/array";
import type { Cluster } from "../../../core/cluster.ts";
import { unanswered } from "../../../core/errors.ts";
import type { NamespacedName } from "../../../core/objects.ts";
import { warningOf, withWarning } from "../../../kubernetes/workloads/events.ts";
import { type Blocker, isRunning, isTerminating, ordinalOf, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { rolloutBlockerOf, type StatefulSet } from "../../../kubernetes/workloads/statefulsets.ts";
import { Broker, type ClusterStatus } from "../broker.ts";
import { podNameOf } from "../names.ts";
import { selectorOf } from "../render/metadata.ts";
import { BROKER_CONTAINER } from "../render/names.ts";

/** Only the nodes that answered. */
export type NodeStatuses = { pod: string; status: ClusterStatus }[];

/** A node that stops in good order takes a few seconds. */
const LINGERS_AFTER_MS = 15_000;

export async function askNodes(cluster: Cluster, pods: Pod[]): Promise<NodeStatuses> {
  async function ask(pod: Pod): Promise<NodeStatuses> {
    const status = await new Broker(cluster, pod).status().catch(unanswered);
    return status ? [{ pod: pod.metadata.name, status }] : [];
  }
  const askAll = async () =>
    (await Promise.all(pods.filter((pod) => isRunning(pod, BROKER_CONTAINER)).map(ask))).flat();
  const statuses = await askAll();
  // A node that joins between two answers looks like a split, but not twice.
  return splitOf(statuses) ? askAll() : statuses;
}

/** Says how the nodes are divided, if they do not all belong to one whole cluster. */
export function splitOf(statuses: NodeStatuses): string | undefined {
  const groups = Object.values(groupBy(statuses, ({ status }) => status.disk_nodes.toSorted().join()));
  if (groups.length > 1) {
    const shown = groups.map((group) => `[${group.map(({ pod }) => pod).join(", ")}]`);
    return `the nodes have formed ${groups.length} separate clusters: ${shown.join(" and ")}`;
  }
  const partitioned = statuses.find(({ status }) => Object.keys(status.partitions).length > 0);
  return partitioned && `${partitioned.pod} reports a network partition`;
}

function isLingering(pod: Pod, now = Date.now()): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
  // The time stamp is when the grace period ends.
  return (
    isTerminating(pod) && now - (Date.parse(deletionTimestamp!) - deletionGracePeriodSeconds * 1_000) > LINGERS_AFTER_MS
  );
}

/** What the rollout waits for. A pod that will not stop is asked which queues it is staying for. */
export async function rolloutBlocker(cluster: Cluster, set: StatefulSet, pods: Pod[]): Promise<Blocker | undefined> {
  const lingering = pods.find((pod) => isLingering(pod) && isRunning(pod, BROKER_CONTAINER));
  const queues = lingering && (await new Broker(cluster, lingering).criticalQueues().catch(unanswered));
  if (lingering && queues?.length)
    return { message: `pod ${lingering.metadata.name} cannot stop, since ${listed(queues)} would lose quorum` };
  const blocker = rolloutBlockerOf(set, pods);
  return blocker && withWarning(blocker, await warningOf(cluster, set, pods));
}

export function listed(names: string[], most = 10): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}

/** By ordinal. They are found without the StatefulSet, which they can outlive. */
export async function listPods(cluster: Cluster, rabbitmqName: NamespacedName): Promise<Pod[]> {
  const pods: Pod[] = await cluster.list(
    { apiVersion: "v1", kind: "Pod", namespace: rabbitmqName.namespace },
    selectorOf(rabbitmqName.name),
  );
  return pods
    .filter(({ metadata }) => metadata.name === podNameOf(rabbitmqName, ordinalOf(metadata.name)))
    .toSorted((a, b) => ordinalOf(a.metadata.name) - ordinalOf(b.metadata.name));
}
