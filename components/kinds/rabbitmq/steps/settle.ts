/** After the StatefulSet: waits for the brokers, runs the post-deploy steps, and remembers what now runs. */
import type { V1StatefulSet } from "@kubernetes/client-node";
import { fieldOfOption, isOn } from "../../../core/annotations.ts";
import { digestOf } from "../../../core/compare.ts";
import { type Finding, HoldfastError, warning } from "../../../core/findings.ts";
import type { Context } from "../../../core/kind.ts";
import type { NamespacedName, Rendered } from "../../../core/objects.ts";
import type { Child } from "../../../core/parts.ts";
import { defineProcedure, type Step } from "../../../core/procedure.ts";
import { secretRef, valuesOf } from "../../../core/secrets.ts";
import { readSecret } from "../../../kubernetes/objects/from-config.ts";
import { rolloutBlockerOf, type StatefulSet } from "../../../kubernetes/workloads/statefulsets.ts";
import { Broker } from "../broker.ts";
import { readCheckpoint, writeCheckpoint } from "../checkpoint.ts";
import { storedUserOf } from "../guards/credentials.ts";
import type { Proposal, Situation } from "../guards/situation.ts";
import { certificatesOf, guardSecret, neededSecretsOf } from "../guards/tls.ts";
import { refsOf } from "../names.ts";
import { imageIn } from "../observe/index.ts";
import { askNodes, listPods, type NodeStatuses, rolloutBlocker, splitOf } from "../observe/nodes.ts";
import { pluginsOf, replicasOf } from "../render/index.ts";
import { type Goal, goalSchema, POST_DEPLOY_STEPS } from "./post-deploy.ts";

const GROW = "grow-queues";

export async function assessSettle(
  { manifest, observed, context }: Situation,
  desired: Child,
  lossPlanned: boolean,
): Promise<Proposal> {
  const { rabbitmqName, statefulSet: live, pods } = observed;
  const valuesIn = (name: string) => comingValuesOf(context, rabbitmqName, name);
  const missing = await Promise.all(
    neededSecretsOf(manifest).map(async (need) => guardSecret(need, await valuesIn(need.name))),
  );
  const certificates = certificatesOf(manifest);
  const goal: Goal = {
    rabbitmqName,
    image: imageIn((desired.object as Rendered<V1StatefulSet>).spec?.template.spec) ?? "",
    replicas: replicasOf(manifest),
    plugins: pluginsOf(manifest),
    certificates,
    certificatesDigest: digestOf(
      await Promise.all(certificates.map(async ({ secret, file }) => (await valuesIn(secret))?.[file])),
    ),
    enableFlags: manifest.spec.autoEnableAllFeatureFlags,
    growQueues: isOn(manifest, GROW),
    rebalance: !manifest.spec.skipPostDeploySteps,
    lossPlanned,
  };

  // A new cluster starts with its plugins, and `install` has yet to note that it is new.
  const checkpoint = observed.fresh ? { fresh: true, plugins: goal.plugins } : observed.checkpoint;
  const restarting = !!desired.restarts?.length;
  const changing = restarting || live?.spec?.replicas !== goal.replicas;
  const unsettled = checkpoint.revision !== live?.status?.updateRevision || checkpoint.members !== goal.replicas;
  const rolled =
    restarting || (!!live && checkpoint.revision !== undefined && checkpoint.revision !== live.status?.updateRevision);
  const pending = POST_DEPLOY_STEPS.filter((each) => each.isDue(goal, { checkpoint, pods, rolled })).map(
    ({ summary }) => summary,
  );
  // Health is not drift: while nothing changes, a pod that cannot start is reported, and not waited for on every pass.
  const stuck = !changing && !!live && rolloutBlockerOf(live, pods)?.hopeless;
  const due = goal.replicas > 0 && (changing || unsettled || pending.length > 0) && !stuck;

  const summary = [`wait for ${goal.replicas} ready broker(s)`, ...pending].join(", then ");
  const findings = [...(context.openEnded ? [] : missing.flat()), ...offerGrowth(goal, live?.spec?.replicas)];
  return { findings, task: settle.task(goal, due ? { impact: "safe", summary } : undefined) };
}

/** A Secret's values as they will be once the environment is applied. */
async function comingValuesOf(context: Context, { namespace }: NamespacedName, name: string) {
  const ref = secretRef(namespace, name);
  const { exists, values, fromConfig } = await readSecret(ref, context);
  // Something else, such as cert-manager, may fill a Secret that is declared empty.
  const promised = Object.fromEntries(fromConfig.map((key) => [key, ""]));
  return exists ? { ...promised, ...valuesOf(await context.live(ref)), ...values } : undefined;
}

function offerGrowth({ replicas, growQueues }: Goal, running = 0): Finding[] {
  if (growQueues || running === 0 || replicas <= running) return [];
  const message = "Existing quorum queues and streams get no members on the new nodes.";
  return [
    warning(fieldOfOption(GROW), message, 'Set this annotation to "true", now or later, to grow them onto every node.'),
  ];
}

export const settle = defineProcedure({
  name: "settle",
  input: goalSchema,
  async run(goal, step) {
    const { cluster } = step;
    const { rabbitmqName } = goal;
    const revision = await waitForRollout(rabbitmqName, step);
    const pods = await listPods(cluster, rabbitmqName);
    let statuses: NodeStatuses = [];
    await step.waitFor(async () => {
      statuses = await askNodes(cluster, pods);
      const silent = pods.find(({ metadata }) => !statuses.some(({ pod }) => pod === metadata.name));
      return silent && `the broker in ${silent.metadata.name} does not answer`;
    });
    const split = splitOf(statuses);
    if (split) throw new HoldfastError(`Nothing more was done, since ${split}.`);

    const checkpoint = await readCheckpoint(cluster, rabbitmqName);
    const facts = { checkpoint, pods, rolled: checkpoint.revision !== undefined && checkpoint.revision !== revision };
    const brokers = pods.map((pod) => new Broker(cluster, pod));
    for (const each of POST_DEPLOY_STEPS.filter(({ isDue }) => isDue(goal, facts))) {
      await writeCheckpoint(cluster, rabbitmqName, await each.run(goal, { pods, brokers, statuses }, step));
    }

    const version = Object.values(statuses[0]?.status.versions ?? {})[0]?.rabbitmq_version ?? null;
    const { username = null } = storedUserOf({ defaultUser: await cluster.get(refsOf(rabbitmqName).defaultUser) });
    await writeCheckpoint(cluster, rabbitmqName, {
      revision,
      members: goal.replicas,
      image: goal.image,
      version,
      username,
    });
    step.did(`${pods.length} broker(s) ready on RabbitMQ ${version}`);
  },
});

async function waitForRollout(rabbitmqName: NamespacedName, { cluster, waitFor }: Step): Promise<string> {
  let revision = "";
  await waitFor(async () => {
    const set: StatefulSet | undefined = await cluster.get(refsOf(rabbitmqName).statefulSet);
    if (!set) throw new HoldfastError("The StatefulSet is gone. A pass with a refresh makes it again.");
    revision = set.status?.updateRevision ?? "";
    const blocker = await rolloutBlocker(cluster, set, await listPods(cluster, rabbitmqName));
    if (blocker?.hopeless) throw new HoldfastError(`The rollout is stuck: ${blocker.message}.`);
    return blocker?.message;
  });
  return revision;
}
