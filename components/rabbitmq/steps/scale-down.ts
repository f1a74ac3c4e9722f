/** Removes nodes one at a time, highest first, each only once it holds nothing. */
import { z } from "zod";
import { isOn } from "../../kubernetes/annotations.ts";
import { claimsOf } from "../../kubernetes/claims.ts";
import { HoldfastError, refusal } from "../../kubernetes/findings.ts";
import { refOf } from "../../kubernetes/objects.ts";
import { isRunning, ordinalOf } from "../../kubernetes/pods.ts";
import { defineProcedure, type Step } from "../../kubernetes/procedure.ts";
import type { StatefulSet } from "../../kubernetes/statefulsets.ts";
import { Broker, podOfNode } from "../broker.ts";
import { replicasField } from "../checks.ts";
import {
  ALLOW_SCALE_DOWN,
  guardScaleDown,
  leavingNodes,
  MOVE_STRANDED,
  strandedOn,
  troubleIn,
} from "../guards/replicas.ts";
import { listPods, type Place, placeSchema, podNameOf, recall, refsOf, remember } from "../place.ts";
import { replicasOf } from "../render/index.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import type { Proposal, Situation } from "../situation.ts";
import { surveyNodes } from "../survey.ts";
import { moveOff } from "./members.ts";
import { skipPreStopChecks } from "./removal.ts";

export async function assessScaleDown({ manifest, observed, context, survey }: Situation): Promise<Proposal> {
  const { place, current, checkpoint, pods } = observed;
  const replicas = replicasOf(manifest);
  // After `kubectl scale`, the StatefulSet is already small, but the nodes that it stopped are still members.
  const had = Math.max(current?.spec?.replicas ?? 0, current?.spec?.replicas ? (checkpoint.members ?? 0) : 0);
  const input = { place, replicas, allowed: isOn(manifest, ALLOW_SCALE_DOWN) };
  if (checkpoint.leaving === undefined && (replicas === 0 || replicas >= had))
    return { findings: [], task: scaleDown.task(input, undefined) };

  const findings = guardScaleDown(manifest, replicas, observed, await survey());
  const leaving = leavingNodes(await survey(), replicas);
  const broker = findings.length === 0 && leaving.length > 0 && Broker.among(context.cluster, pods);
  const stranded = broker && strandedOn(leaving, await broker.queues());
  if (stranded) findings.push(refusal(replicasField(manifest), stranded, MOVE_STRANDED));

  const names = leaving.map(podOfNode).join(", ");
  const effect = names
    ? { impact: "destructive" as const, summary: `move queues off ${names}, forget them and delete their claims` }
    : {
        impact: "safe" as const,
        summary:
          checkpoint.leaving === undefined
            ? "remove pods that never joined the cluster"
            : `finish removing ${podNameOf(place, checkpoint.leaving)}`,
      };
  return { findings, task: scaleDown.task({ ...input, allowed: input.allowed && leaving.length > 0 }, effect) };
}

export const scaleDown = defineProcedure({
  name: "scale-down",
  input: z.object({ place: placeSchema, replicas: z.number(), allowed: z.boolean() }),
  async run({ place, replicas, allowed }, step) {
    const { cluster } = step;
    const { leaving: begun } = await recall(cluster, place);
    if (begun !== undefined) await remove(place, begun, replicas, step);

    for (;;) {
      const pods = await listPods(cluster, place);
      const survey = await surveyNodes(cluster, pods);
      const leaving = replicas === 0 ? [] : leavingNodes(survey, replicas);
      const [node] = leaving;
      if (!node) return;
      if (!allowed)
        throw new HoldfastError(`${podOfNode(node)} has joined the cluster since the plan was made. Plan again.`);
      const trouble = troubleIn(survey);
      const broker = Broker.among(cluster, pods);
      const pod = pods.find(({ metadata }) => metadata.name === podOfNode(node));
      if (trouble || !broker || !pod)
        throw new HoldfastError(`No node was removed, since ${trouble ?? "none is ready"}.`);

      await refuseStranded(broker, leaving);
      const staying = survey[0]!.status.disk_nodes.filter((each) => !leaving.includes(each));
      await moveOff(broker, node, staying, step);
      await seal(broker, new Broker(cluster, pod), node);
      await remember(cluster, place, { leaving: ordinalOf(pod.metadata.name) });
      step.did(`emptied ${pod.metadata.name}`);
      await remove(place, ordinalOf(pod.metadata.name), replicas, step);
    }
  },
});

async function refuseStranded(broker: Broker, leaving: string[]): Promise<void> {
  const stranded = strandedOn(leaving, await broker.queues());
  if (stranded) throw new HoldfastError(`${stranded} ${MOVE_STRANDED}`);
}

/** Clients may have declared more meanwhile. In maintenance a node takes no new queue, so this last look holds. */
async function seal(broker: Broker, leaver: Broker, node: string): Promise<void> {
  await leaver.run(["rabbitmq-upgrade", "drain"]);
  try {
    const late = (await broker.queues()).find(
      ({ nodes, exclusive }) => !exclusive && (nodes.length === 0 || nodes.includes(node)),
    );
    if (late)
      throw new HoldfastError(
        `Queue ${JSON.stringify(late.name)} has just appeared on ${leaver.pod}, so that node stays for now.`,
      );
  } catch (error) {
    await leaver.run(["rabbitmq-upgrade", "revive"]);
    throw error;
  }
}

/** From here there is no way back: if the manifest has been put back meanwhile, the node returns as a new one. */
async function remove(place: Place, ordinal: number, replicas: number, step: Step): Promise<void> {
  const { cluster } = step;
  const name = podNameOf(place, ordinal);
  const ref = refsOf(place).statefulSet;
  const pods = await listPods(cluster, place);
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
    (await listPods(cluster, place)).some(({ metadata }) => ordinalOf(metadata.name) >= ordinal)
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
  await remember(cluster, place, { leaving: null, members: ordinal });
  // Pulumi saw the old count, so it would not raise this one again.
  if (replicas > ordinal) await cluster.patch(ref, { spec: { replicas } });
}
