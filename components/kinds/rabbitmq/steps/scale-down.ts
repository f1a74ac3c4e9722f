/** Removes nodes one at a time, highest first, each only once it holds nothing. */
import { z } from "zod";
import { isOn } from "../../../core/annotations.ts";
import { HoldfastError, refusal } from "../../../core/findings.ts";
import { type NamespacedName, namespacedNameSchema, refOf } from "../../../core/objects.ts";
import { defineProcedure, type Step } from "../../../core/procedure.ts";
import { claimsOf } from "../../../kubernetes/workloads/claims.ts";
import { isRunning, ordinalOf } from "../../../kubernetes/workloads/pods.ts";
import type { StatefulSet } from "../../../kubernetes/workloads/statefulsets.ts";
import { Broker, podOfNode } from "../broker.ts";
import { readCheckpoint, writeCheckpoint } from "../checkpoint.ts";
import { replicasField } from "../checks/index.ts";
import {
  ALLOW_SCALE_DOWN,
  effectOfScaleDown,
  guardScaleDown,
  isMember,
  leavingNodes,
  MOVE_STRANDED,
  strandedOn,
  troubleIn,
} from "../guards/replicas.ts";
import type { Proposal, Situation } from "../guards/situation.ts";
import { podNameOf, refsOf } from "../names.ts";
import { delayedOn } from "../observe/contents.ts";
import { askNodes, listPods } from "../observe/nodes.ts";
import { replicasOf } from "../render/index.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import type { StatefulSet as Desired } from "../render/stateful-set.ts";
import { moveOff } from "./members.ts";
import { skipPreStopChecks } from "./stop.ts";

export async function assessScaleDown(
  { manifest, observed, context, statuses }: Situation,
  desired: Desired,
): Promise<Proposal> {
  const { rabbitmqName, current, checkpoint, pods } = observed;
  const replicas = replicasOf(manifest);
  // After `kubectl scale`, the StatefulSet is already small, but the nodes that it stopped are still members.
  const had = Math.max(current?.spec?.replicas ?? 0, current?.spec?.replicas ? (checkpoint.members ?? 0) : 0);
  const input = { rabbitmqName, replicas, allowed: false, lossPlanned: false };
  if (checkpoint.leaving === undefined && (replicas === 0 || replicas >= had))
    return { findings: [], task: scaleDown.task(input, undefined) };

  const nodes = await statuses();
  // Stopping every node removes none.
  const findings = replicas === 0 ? [] : guardScaleDown(manifest, replicas, observed, nodes);
  const leaving = replicas === 0 ? [] : leavingNodes(nodes, replicas);
  const broker = findings.length === 0 && leaving.length > 0 && Broker.among(context.cluster, pods);
  const queues = broker ? await broker.queues() : [];
  const stranded = strandedOn(leaving, queues);
  if (stranded) findings.push(refusal(replicasField(manifest), stranded, MOVE_STRANDED));

  const leavers = pods.filter(({ metadata }) => leaving.map(podOfNode).includes(metadata.name));
  const delayed = broker ? await delayedOn(context.cluster, leavers) : 0;
  const effect = effectOfScaleDown(observed, desired, { statuses: nodes, leaving, queues, delayed });
  const allowed = isOn(manifest, ALLOW_SCALE_DOWN) && leaving.length > 0;
  return { findings, task: scaleDown.task({ ...input, allowed, lossPlanned: delayed !== 0 }, effect) };
}

export const scaleDown = defineProcedure({
  name: "scale-down",
  input: z.object({
    rabbitmqName: namespacedNameSchema,
    replicas: z.number(),
    allowed: z.boolean(),
    /** The plan said that delayed messages go with the nodes. */
    lossPlanned: z.boolean(),
  }),
  async run({ rabbitmqName, replicas, allowed, lossPlanned }, step) {
    const { cluster } = step;
    const { leaving: begun } = await readCheckpoint(cluster, rabbitmqName);
    if (begun !== undefined) await resume(rabbitmqName, begun, replicas, step);

    for (;;) {
      const pods = await listPods(cluster, rabbitmqName);
      const statuses = await askNodes(cluster, pods);
      const leaving = replicas === 0 ? [] : leavingNodes(statuses, replicas);
      const [node] = leaving;
      if (!node) return;
      if (!allowed)
        throw new HoldfastError(`${podOfNode(node)} has joined the cluster since the plan was made. Plan again.`);
      const trouble = troubleIn(statuses);
      const broker = Broker.among(cluster, pods);
      const pod = pods.find(({ metadata }) => metadata.name === podOfNode(node));
      if (trouble || !broker || !pod)
        throw new HoldfastError(`No node was removed, since ${trouble ?? "none is ready"}.`);

      await refuseStranded(broker, leaving);
      const staying = statuses[0]!.status.disk_nodes.filter((each) => !leaving.includes(each));
      await moveOff(broker, node, staying, step);
      await seal(
        broker,
        new Broker(cluster, pod),
        node,
        async () => lossPlanned || (await delayedOn(cluster, [pod])) === 0,
      );
      await writeCheckpoint(cluster, rabbitmqName, { leaving: ordinalOf(pod.metadata.name) });
      step.did(`emptied ${pod.metadata.name}`);
      await remove(rabbitmqName, ordinalOf(pod.metadata.name), replicas, step);
    }
  },
});

/**
 * The node was empty when the run was cut short, but a restart since has put it back in service. So one that is still
 * a member is looked at afresh, like any other, and stays if the manifest has been put back.
 */
async function resume(rabbitmqName: NamespacedName, ordinal: number, replicas: number, step: Step): Promise<void> {
  const { cluster } = step;
  const name = podNameOf(rabbitmqName, ordinal);
  const pods = await listPods(cluster, rabbitmqName);
  const statuses = await askNodes(cluster, pods);
  if (statuses.every(({ pod }) => pod === name))
    throw new HoldfastError(`No other broker answers, so ${name} was left as it is. Get one running.`);
  const pod = pods.find((each) => each.metadata.name === name && isRunning(each, BROKER_CONTAINER));
  const leaver = pod && new Broker(cluster, pod);
  const own = statuses.find((each) => each.pod === name)?.status;

  if (!isMember(name, statuses)) {
    // Forgotten and then restarted, it has formed a cluster of its own, which the Service leads to as well.
    if (leaver && own) await refuseStranded(leaver, own.disk_nodes);
    return remove(rabbitmqName, ordinal, replicas, step);
  }
  if (!leaver) throw new HoldfastError(`${name} is not running, so what it holds is unknown. Get it running first.`);
  if (!own) await leaver.run(["rabbitmqctl", "start_app"], { timeoutMs: step.remainingMs() });
  await leaver.run(["rabbitmq-upgrade", "revive"], { timeoutMs: step.remainingMs() });
  await writeCheckpoint(cluster, rabbitmqName, { leaving: null });
  step.did(`put ${name} back in service, to look at it again`);
}

async function refuseStranded(broker: Broker, leaving: string[]): Promise<void> {
  const stranded = strandedOn(leaving, await broker.queues());
  if (stranded) throw new HoldfastError(`${stranded} ${MOVE_STRANDED}`);
}

/** Clients may have declared more meanwhile. In maintenance a node takes no new queue, so this last look holds. */
async function seal(broker: Broker, leaver: Broker, node: string, mayGo: () => Promise<boolean>): Promise<void> {
  await leaver.run(["rabbitmq-upgrade", "drain"]);
  try {
    const late = (await broker.queues()).find(
      ({ nodes, exclusive }) => !exclusive && (nodes.length === 0 || nodes.includes(node)),
    );
    if (late)
      throw new HoldfastError(
        `Queue ${JSON.stringify(late.name)} has just appeared on ${leaver.pod}, so that node stays for now.`,
      );
    if (!(await mayGo()))
      throw new HoldfastError(`${leaver.pod} now holds delayed messages, so that node stays for now. Plan again.`);
  } catch (error) {
    await leaver.run(["rabbitmq-upgrade", "revive"]);
    throw error;
  }
}

/** Once the node is forgotten there is no way back: if the manifest has been put back meanwhile, the node returns as a new one. */
async function remove(rabbitmqName: NamespacedName, ordinal: number, replicas: number, step: Step): Promise<void> {
  const { cluster } = step;
  const name = podNameOf(rabbitmqName, ordinal);
  const ref = refsOf(rabbitmqName).statefulSet;
  const pods = await listPods(cluster, rabbitmqName);
  const pod = pods.find(({ metadata }) => metadata.name === name);
  const broker = Broker.among(
    cluster,
    pods.filter((each) => each !== pod),
  );
  if (!broker) throw new HoldfastError(`No other broker is ready, so ${name} cannot be removed.`);

  const node = (await broker.status()).disk_nodes.find((each) => podOfNode(each) === name);
  if (node) {
    if (pod && isRunning(pod, BROKER_CONTAINER)) await new Broker(cluster, pod).run(["rabbitmqctl", "stop_app"]);
    step.did(`stopped the broker in ${name}`);
    await broker.run(["rabbitmqctl", "forget_cluster_node", node], { timeoutMs: step.remainingMs() });
    step.did(`forgot ${name}`);
  }

  await skipPreStopChecks(pod ? [pod] : [], step);
  await cluster.patch(ref, { spec: { replicas: ordinal } });
  step.did(`scaled to ${ordinal}`);
  await step.waitFor(async () =>
    (await listPods(cluster, rabbitmqName)).some(({ metadata }) => ordinalOf(metadata.name) >= ordinal)
      ? `pod ${name} is stopping`
      : undefined,
  );

  const set: StatefulSet | undefined = await cluster.get(ref);
  const templates = set?.spec?.volumeClaimTemplates?.flatMap(({ metadata }) => metadata?.name ?? []) ?? [];
  const claimsLeft = async () =>
    (await claimsOf(cluster, ref, templates)).filter(({ metadata }) => ordinalOf(metadata.name) === ordinal);
  for (const claim of await claimsLeft()) {
    await cluster.delete(refOf(claim));
    step.did(`deleted claim ${claim.metadata.name}`);
  }
  await step.waitFor(
    async () => (await claimsLeft()).map(({ metadata }) => `claim ${metadata.name} is being deleted`)[0],
  );
  await writeCheckpoint(cluster, rabbitmqName, { leaving: null, members: ordinal });
  // Pulumi saw the old count, so it would not raise this one again.
  if (replicas > ordinal) await cluster.patch(ref, { spec: { replicas } });
}
