import { fieldOfOption, isOn } from "../../../core/annotations.ts";
import { type Finding, formatPath, refusal } from "../../../core/findings.ts";
import type { Effect } from "../../../core/impact.ts";
import { isBound } from "../../../kubernetes/workloads/claims.ts";
import { ordinalOf } from "../../../kubernetes/workloads/pods.ts";
import { labelOfQueue, podOfNode, type QueueInfo } from "../broker.ts";
import { replicasField } from "../checks/index.ts";
import { podNameOf } from "../names.ts";
import type { Observed } from "../observe/index.ts";
import { listed, type NodeStatuses, splitOf } from "../observe/nodes.ts";
import { DATA_VOLUME } from "../render/names.ts";
import type { StatefulSet } from "../render/stateful-set.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { stakeOf } from "./losses.ts";
import { delayedLoss } from "./plugins.ts";

export const ALLOW_SCALE_DOWN = "allow-scale-down";

/** A stopped cluster remembers its members, and would wait for the missing ones. */
export function guardRestart(
  manifest: RabbitmqManifest,
  wanted: number,
  { current, claims, checkpoint }: Observed,
): Finding[] {
  const volumes = claims.filter((claim) => isBound(claim) && claim.metadata.name.startsWith(`${DATA_VOLUME}-`)).length;
  const had = Math.min(checkpoint.members ?? volumes, volumes || Infinity);
  const fits = current ? wanted === had : wanted >= had;
  if (fits || volumes === 0) return [];
  const message = `The cluster had ${had} nodes when it was stopped, and cannot start with ${wanted}.`;
  return [refusal(replicasField(manifest), message, `Start it with ${had}, and scale afterwards.`)];
}

/** The members whose pods a cluster of `wanted` lacks, highest first. */
export function leavingNodes(statuses: NodeStatuses, wanted: number): string[] {
  const members = new Set(statuses.flatMap(({ status }) => status.disk_nodes));
  const ordinal = (node: string) => ordinalOf(podOfNode(node));
  return [...members].filter((node) => ordinal(node) >= wanted).toSorted((a, b) => ordinal(b) - ordinal(a));
}

/** Whether nodes may leave at all. Pods that never joined are not in `leavingNodes`, and need no permission. */
export function guardScaleDown(
  manifest: RabbitmqManifest,
  wanted: number,
  { current, claims, checkpoint }: Observed,
  statuses: NodeStatuses,
): Finding[] {
  const field = replicasField(manifest);
  const cannot = `The cluster cannot go from ${current?.spec?.replicas} nodes to ${wanted}`;
  if (statuses.length === 0) {
    const used = claims.some((claim) => isBound(claim) && ordinalOf(claim.metadata.name) >= wanted);
    const mayHaveJoined = used || (checkpoint.members ?? 0) > wanted;
    return mayHaveJoined
      ? [refusal(field, `${cannot} while no broker can say what those nodes hold.`, "Get it running first.")]
      : [];
  }

  const leaving = leavingNodes(statuses, wanted);
  if (leaving.length === 0) return [];
  if (!isOn(manifest, ALLOW_SCALE_DOWN)) {
    const fix = `To move their queues off and delete their claims, set ${formatPath(fieldOfOption(ALLOW_SCALE_DOWN))} to "true".`;
    return [refusal(field, `${cannot} by itself: ${leaving.map(podOfNode).join(", ")} may hold data.`, fix)];
  }
  const trouble = troubleIn(statuses, checkpoint.leaving);
  return trouble ? [refusal(field, `${cannot} while ${trouble}.`, "Make the cluster whole first.")] : [];
}

/** What a stopped node holds cannot be known. `excused` is the ordinal of one that was stopped to be removed. */
export function troubleIn(statuses: NodeStatuses, excused?: number): string | undefined {
  const down = statuses
    .flatMap(({ status }) => status.disk_nodes.filter((node) => !status.running_nodes.includes(node)))
    .map(podOfNode);
  const missing = down.find((pod) => ordinalOf(pod) !== excused);
  return splitOf(statuses) ?? (missing && `${missing} is not running`);
}

/** Says which queues would be lost with `leaving`. An exclusive one ends with its connection anyway. */
export function strandedOn(leaving: string[], queues: QueueInfo[]): string | undefined {
  const stranded = queues.filter(
    ({ nodes, exclusive }) => !exclusive && nodes.length <= 1 && nodes.every((node) => leaving.includes(node)),
  );
  const names = stranded.map(
    (queue) =>
      `${queue.type} queue ${labelOfQueue(queue)} (${queue.nodes.map(podOfNode).join() || "on an unknown node"})`,
  );
  return names.length > 0 ? `A node that would leave holds the only copy of ${listed(names)}.` : undefined;
}

export const MOVE_STRANDED = "Delete those queues, or move them to a node that stays.";

/** As the other nodes see it. One that was forgotten may still count itself. */
export function isMember(name: string, statuses: NodeStatuses): boolean {
  return statuses.some(({ pod, status }) => pod !== name && status.disk_nodes.map(podOfNode).includes(name));
}

interface Leavers {
  statuses: NodeStatuses;
  leaving: string[];
  queues: QueueInfo[];
  /** The delayed messages on them, if they could be counted. */
  delayed: number | undefined;
}

export function effectOfScaleDown(
  { rabbitmqName, claims, checkpoint }: Observed,
  { spec }: StatefulSet,
  { statuses, leaving, queues, delayed }: Leavers,
): Effect {
  const begun = checkpoint.leaving === undefined ? undefined : podNameOf(rabbitmqName, checkpoint.leaving);
  const forgotten = begun && !isMember(begun, statuses) ? begun : undefined;
  const names = leaving.map(podOfNode);
  const deletesRest = spec.replicas > 0 && spec.persistentVolumeClaimRetentionPolicy?.whenScaled === "Delete";
  const doomed = claims.filter((claim) => {
    const ordinal = ordinalOf(claim.metadata.name);
    return (
      names.includes(podNameOf(rabbitmqName, ordinal)) || (deletesRest && ordinal >= spec.replicas && isBound(claim))
    );
  });
  const deletes = doomed.length > 0 ? [`delete ${doomed.length} claim(s)`] : [];

  if (names.length > 0) {
    const moving = queues.filter(({ nodes, exclusive }) => !exclusive && nodes.some((node) => leaving.includes(node)));
    const messages = moving.reduce((sum, queue) => sum + (queue.messages ?? 0), 0);
    const moves = `move ${moving.length} queue(s) with ${messages} messages off ${names.length} node(s)`;
    const losses = delayedLoss(delayed);
    return {
      impact: "destructive",
      summary: `move queues off ${names.join(", ")}, forget them${doomed.length > 0 ? " and delete their claims" : ""}`,
      stake: stakeOf(rabbitmqName, [moves, ...deletes, ...losses]),
      discards: losses.length > 0,
    };
  }
  if (doomed.length > 0 && !forgotten) {
    const summary = "remove pods that are not in the cluster, and delete their claims";
    return { impact: "destructive", summary, stake: stakeOf(rabbitmqName, deletes) };
  }
  const summary = forgotten
    ? `finish removing ${forgotten}, which was emptied and forgotten, and delete its claims`
    : begun
      ? `put ${begun} back in service`
      : "remove pods that never joined the cluster";
  return { impact: "safe", summary };
}
