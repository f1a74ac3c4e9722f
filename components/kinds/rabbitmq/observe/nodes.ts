/** Asks every running node, since one that has formed a cluster of its own looks well to itself. */
import { groupBy } from "es-toolkit/array";
import type { Cluster } from "../../../kubernetes/client/cluster.ts";
import { unanswered } from "../../../core/errors.ts";
import { type Blocker, isRunning, isTerminating, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { rolloutBlockerOf, type StatefulSet } from "../../../kubernetes/workloads/statefulsets.ts";
import { Broker, type ClusterStatus } from "../broker.ts";
import { BROKER_CONTAINER } from "../render/names.ts";

/** Only the nodes that answered. */
export type Survey = { pod: string; status: ClusterStatus }[];

/** A node that stops in good order takes a few seconds. */
const HELD_AFTER_MS = 15_000;

export async function surveyNodes(cluster: Cluster, pods: Pod[]): Promise<Survey> {
  async function ask(pod: Pod): Promise<Survey> {
    const status = await new Broker(cluster, pod).status().catch(unanswered);
    return status ? [{ pod: pod.metadata.name, status }] : [];
  }
  const askAll = async () =>
    (await Promise.all(pods.filter((pod) => isRunning(pod, BROKER_CONTAINER)).map(ask))).flat();
  const survey = await askAll();
  // A node that joins between two answers looks like a split, but not twice.
  return splitOf(survey) ? askAll() : survey;
}

/** Says how the nodes are divided, if they do not all belong to one whole cluster. */
export function splitOf(survey: Survey): string | undefined {
  const groups = Object.values(groupBy(survey, ({ status }) => status.disk_nodes.toSorted().join()));
  if (groups.length > 1) {
    const shown = groups.map((group) => `[${group.map(({ pod }) => pod).join(", ")}]`);
    return `the nodes have formed ${groups.length} separate clusters: ${shown.join(" and ")}`;
  }
  const partitioned = survey.find(({ status }) => Object.keys(status.partitions).length > 0);
  return partitioned && `${partitioned.pod} reports a network partition`;
}

function isHeld(pod: Pod, now = Date.now()): boolean {
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = pod.metadata;
  // The time stamp is when the grace period ends.
  return (
    isTerminating(pod) && now - (Date.parse(deletionTimestamp!) - deletionGracePeriodSeconds * 1_000) > HELD_AFTER_MS
  );
}

/** What the rollout waits for. A pod that will not stop is asked which queues it is staying for. */
export async function rolloutBlocker(cluster: Cluster, set: StatefulSet, pods: Pod[]): Promise<Blocker | undefined> {
  const held = pods.find((pod) => isHeld(pod) && isRunning(pod, BROKER_CONTAINER));
  const queues = held && (await new Broker(cluster, held).criticalQueues().catch(unanswered));
  if (!held || !queues?.length) return rolloutBlockerOf(set, pods);
  return { message: `pod ${held.metadata.name} cannot stop, since ${listed(queues)} would lose quorum` };
}

export function listed(names: string[], most = 10): string {
  return names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
}
