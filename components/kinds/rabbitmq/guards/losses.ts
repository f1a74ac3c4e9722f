/** What is lost when brokers stop. A loss is a phrase that follows "would", whose words do not vary with its counts. */
import type { V1PodSpec } from "@kubernetes/client-node";
import { uniq } from "es-toolkit/array";
import { sumBy } from "es-toolkit/math";
import { z } from "zod";
import type { NamespacedName } from "../../../core/objects.ts";
import { hasStarted, isTerminating, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { type Definitions, labelOfQueue, podOfNode, type QueueInfo } from "../broker.ts";
import { labelOfCluster } from "../names.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { DATA_MOUNT } from "../render/volumes.ts";
import { DELAYED, delayedLoss, MQTT, pluginLosses } from "./plugins.ts";

export const upheavalSchema = z.object({
  /** The pods that stop, whether or not they come back. */
  stopping: z.array(z.string()),
  /** Their data is deleted, or will be looked for elsewhere. */
  wipes: z.boolean(),
  /** `from` stands in for the nodes that cannot be asked. */
  plugins: z.object({ from: z.array(z.string()), to: z.array(z.string()) }).optional(),
  /** The metadata moves to Khepri, which deletes every Mnesia table, and so the delayed messages. */
  migrates: z.boolean().optional(),
  /** The user that an empty broker makes by itself. */
  username: z.string().optional(),
});

/** What a change does to the brokers. */
export type Upheaval = z.infer<typeof upheavalSchema>;

/** What the brokers hold. Whatever is unset is unknown. */
export interface Contents {
  enabled: string[];
  /** The pods whose broker answered. */
  answered: string[];
  queues?: QueueInfo[];
  definitions?: Definitions;
  delayed?: number;
}

/** More names than this would change too often on a busy broker for an approval to last. */
const NAMED_QUEUES = 3;
const UNKNOWN = "risk messages that cannot be counted";
const OWN_PARAMETERS = ["cluster_name", "cluster_tags", "internal_cluster_id"];
const DATA_SETTING = /MNESIA_|NODENAME|USE_LONGNAME|QUORUM_DIR|STREAM_DIR/;

const brokerIn = (pod: V1PodSpec | undefined) => pod?.containers.find(({ name }) => name === BROKER_CONTAINER);

function dataMountIn(pod: V1PodSpec | undefined) {
  return brokerIn(pod)?.volumeMounts?.findLast(
    ({ mountPath }) => DATA_MOUNT.mountPath === mountPath.replace(/\/?$/, "/"),
  );
}

/** Whether its data outlives it. The pod is asked and not the manifest, since an override can mount anything there. */
export function hasDisk({ spec }: Pod): boolean {
  const volume = spec?.volumes?.find(({ name }) => name === dataMountIn(spec)?.name);
  return !!(volume?.persistentVolumeClaim ?? volume?.nfs);
}

/** Equal for two brokers that look for their data in the same folder. `envConfig` is `rabbitmq-env.conf`. */
export function dataLocationOf(pod: V1PodSpec | undefined, envConfig = ""): string {
  const { name, subPath, subPathExpr } = dataMountIn(pod) ?? {};
  const claim = pod?.volumes?.find((volume) => volume.name === name)?.persistentVolumeClaim?.claimName;
  const variables = (brokerIn(pod)?.env ?? []).map((each) => `${each.name}=${each.value ?? ""}`);
  const settings = [...variables, ...envConfig.split("\n").map((line) => line.trim())].filter(
    (line) => !line.startsWith("#") && DATA_SETTING.test(line.split("=")[0]!),
  );
  return JSON.stringify([name, subPath, subPathExpr, claim, settings.toSorted()]);
}

/** Those that have something to lose by it. One that is already stopping does so whatever is decided. */
export function stoppingAmong({ stopping, wipes }: Upheaval, pods: Pod[]): Pod[] {
  return pods.filter(
    (pod) =>
      stopping.includes(pod.metadata.name) && hasStarted(pod, BROKER_CONTAINER) && (wipes || !isTerminating(pod)),
  );
}

export function losesEverything(upheaval: Upheaval, pods: Pod[]): boolean {
  return upheaval.wipes || !stoppingAmong(upheaval, pods).every(hasDisk);
}

/** Empty only if the brokers have shown that nothing is lost. */
export function lossesIn(upheaval: Upheaval, pods: Pod[], contents: Contents): string[] {
  const stopping = stoppingAmong(upheaval, pods);
  if (losesEverything(upheaval, pods)) return totalLosses(stopping, contents, upheaval.username);
  const { enabled } = contents;
  return uniq([
    ...volatileLosses(stopping, contents),
    ...pluginLosses(enabled, upheaval.plugins?.to ?? enabled, contents),
    ...(upheaval.migrates && enabled.some((name) => DELAYED.test(name)) ? delayedLoss(contents.delayed) : []),
  ]);
}

export function stakeOf(rabbitmqName: NamespacedName, losses: string[]): string {
  return `would ${new Intl.ListFormat("en").format(losses)} on ${labelOfCluster(rabbitmqName)}`;
}

function totalLosses(stopping: Pod[], contents: Contents, username: string | undefined): string[] {
  const { queues, definitions, answered, enabled } = contents;
  if (!queues || !definitions) return ["discard messages and definitions that cannot be counted"];
  const { vhosts, users, exchanges, bindings, policies, parameters, global_parameters: globals } = definitions;
  const counts = {
    queues: queues.filter(({ exclusive }) => !exclusive).length,
    // Every vhost has these.
    exchanges: exchanges.filter(({ name }) => name !== "" && !name.startsWith("amq.")).length,
    bindings: bindings.length,
    vhosts: vhosts.filter(({ name }) => name !== "/").length,
    users: username ? users.filter(({ name }) => name !== username).length : users.length - 1,
    "topic permissions": definitions.topic_permissions.length,
    policies: policies.length,
    parameters: parameters.length + globals.filter(({ name }) => !OWN_PARAMETERS.includes(name)).length,
  };
  const defined = Object.entries(counts).flatMap(([what, count]) => (count > 0 ? `${what}: ${count}` : []));
  const silent = stopping.some(({ metadata }) => !answered.includes(metadata.name));
  return [
    ...discarded(queues, ({ messages }) => messages, silent),
    ...(enabled.some((name) => DELAYED.test(name)) ? delayedLoss(contents.delayed) : []),
    ...(enabled.some((name) => MQTT.test(name)) ? ["risk retained MQTT messages"] : []),
    ...(defined.length > 0 ? [`lose every definition (${defined.join(", ")})`] : []),
  ];
}

/** Until its startup probe has passed a broker has taken no message, and a stopped one has lost them already. */
function isServing({ status }: Pod): boolean {
  const container = status?.containerStatuses?.find(({ name }) => name === BROKER_CONTAINER);
  return !!container?.state?.running && container.started !== false;
}

/** What a node with a disk has only in memory. */
function volatileLosses(stopping: Pod[], { queues, answered }: Contents): string[] {
  const names = stopping.filter(isServing).map(({ metadata }) => metadata.name);
  if (names.length === 0) return [];
  if (!queues) return [UNKNOWN];
  const isAffected = ({ nodes }: QueueInfo) =>
    nodes.length === 0 || nodes.some((node) => names.includes(podOfNode(node)));
  // A stopping node closes its connections, and that ends these queues wherever they are.
  const endsWithClients = (queue: QueueInfo) => queue.exclusive || (!!queue.auto_delete && queue.consumers !== 0);
  function lostFrom(queue: QueueInfo): number | undefined {
    const { type, state, durable, messages, messages_persistent: persistent } = queue;
    if (type === "quorum" || type === "stream" || ["down", "stopped", "crashed"].includes(state ?? "")) return 0;
    if (endsWithClients(queue)) return messages;
    if (!isAffected(queue)) return 0;
    if (!durable || !messages) return messages;
    return persistent === undefined ? undefined : messages - persistent;
  }
  return discarded(
    queues,
    lostFrom,
    names.some((name) => !answered.includes(name)),
  );
}

function discarded(queues: QueueInfo[], lostFrom: (queue: QueueInfo) => number | undefined, silent: boolean): string[] {
  const unknown = silent || queues.some((queue) => lostFrom(queue) === undefined) ? [UNKNOWN] : [];
  const hit = queues.filter((queue) => (lostFrom(queue) ?? 0) > 0);
  if (hit.length === 0) return unknown;
  const [lost, total] = [sumBy(hit, (queue) => lostFrom(queue) ?? 0), sumBy(hit, ({ messages = 0 }) => messages)];
  const where = hit.length > NAMED_QUEUES ? `${hit.length} queues` : hit.map(labelOfQueue).toSorted().join(", ");
  return [`discard ${lost} of ${total} messages in ${where}`, ...unknown];
}
