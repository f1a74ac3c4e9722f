/** Asks the brokers what they hold, and no more than a change puts in question. */
import { difference, union } from "es-toolkit/array";
import type { Cluster } from "../../../core/cluster.ts";
import { unanswered } from "../../../core/errors.ts";
import { isRunning, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { Broker } from "../broker.ts";
import { type Contents, losesEverything, stoppingAmong, type Upheaval } from "../guards/losses.ts";
import { DELAYED, mayBeInUse } from "../guards/plugins.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { type NodeStatuses, splitOf } from "./nodes.ts";

export interface Brokers {
  pods: Pod[];
  statuses(): Promise<NodeStatuses>;
}

export async function observeContents(
  cluster: Cluster,
  upheaval: Upheaval,
  { pods, statuses }: Brokers,
): Promise<Contents> {
  const lists = await Promise.all(pods.map((pod) => pluginsOn(cluster, pod)));
  const allSaid = lists.length > 0 && lists.every(Boolean);
  const enabled = union(
    lists.flatMap((list) => list ?? []),
    allSaid ? [] : (upheaval.plugins?.from ?? []),
  );
  const { to = enabled } = upheaval.plugins ?? {};
  const disables = mayBeInUse(enabled, to);
  const stops = stoppingAmong(upheaval, pods).length > 0;
  const migrates = !!upheaval.migrates && enabled.some((name) => DELAYED.test(name));
  if (!stops && !disables && !migrates) return { enabled, answered: [] };

  const nodes = await statuses();
  const answered = nodes.map(({ pod }) => pod);
  // Each part of a split cluster knows only its own.
  const asked = splitOf(nodes) ? undefined : pods.find(({ metadata }) => answered.includes(metadata.name));
  if (!asked) return { enabled, answered };
  const broker = new Broker(cluster, asked);
  const wiped = losesEverything(upheaval, pods);
  const losesDelayed = (wiped || migrates ? enabled : difference(enabled, to)).some((name) => DELAYED.test(name));
  const allMembers = nodes.every(({ status }) => status.disk_nodes.length === answered.length);
  const [queues, definitions, delayed] = await Promise.all([
    broker.queues().catch(unanswered),
    wiped || disables ? broker.definitions().catch(unanswered) : undefined,
    losesDelayed && allMembers ? delayedOn(cluster, pods) : undefined,
  ]);
  return { enabled, answered, queues, definitions, delayed };
}

async function pluginsOn(cluster: Cluster, pod: Pod): Promise<string[] | undefined> {
  return isRunning(pod, BROKER_CONTAINER) ? new Broker(cluster, pod).enabledPlugins().catch(unanswered) : undefined;
}

/** The delayed messages that wait on these nodes. Gives nothing if any of them cannot say. */
export async function delayedOn(cluster: Cluster, pods: Pod[]): Promise<number | undefined> {
  async function count(pod: Pod): Promise<number | undefined> {
    const plugins = await pluginsOn(cluster, pod);
    if (!plugins?.some((name) => DELAYED.test(name))) return plugins && 0;
    return new Broker(cluster, pod).delayedMessages().catch(unanswered);
  }
  const counts = await Promise.all(pods.map(count));
  return counts.every((each) => each !== undefined) ? counts.reduce((sum, each) => sum + each, 0) : undefined;
}
