/** Before brokers stop or lose plugins: says what that loses, and looks again at the last moment. */
import { difference, intersection } from "es-toolkit/array";
import { isEqual } from "es-toolkit/predicate";
import { z } from "zod";
import { absent, unanswered } from "../../../core/errors.ts";
import { HoldfastError } from "../../../core/findings.ts";
import type { Effect } from "../../../core/impact.ts";
import { type NamespacedName, namespacedNameSchema, refOf } from "../../../core/objects.ts";
import { defineProcedure, type Step } from "../../../core/procedure.ts";
import { isRunning, type Pod } from "../../../kubernetes/workloads/pods.ts";
import { Broker, pluginsIn } from "../broker.ts";
import { dataLocationOf, hasDisk, lossesIn, stakeOf, type Upheaval, upheavalSchema } from "../guards/losses.ts";
import { DELAYED } from "../guards/plugins.ts";
import { guardRestart } from "../guards/replicas.ts";
import type { PlannedSet, Proposal, Situation } from "../guards/situation.ts";
import { movesToKhepri } from "../guards/version.ts";
import { type Brokers, observeContents } from "../observe/contents.ts";
import { imageIn, type Observed } from "../observe/index.ts";
import { askNodes, listPods } from "../observe/nodes.ts";
import type { ConfigMap } from "../render/config-maps.ts";
import { pluginsOf, replicasOf } from "../render/index.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { versionOf } from "../version.ts";

const ENV_CONFIG = "rabbitmq-env.conf";

/** A pod with this label stops without waiting for its queues to keep a quorum, which they cannot when all go. */
export const SKIP_CHECKS = "skipPreStopChecks";

export async function skipPreStopChecks(pods: Pod[], { cluster, did, waitFor }: Step): Promise<void> {
  if (pods.length === 0) return;
  await Promise.all(
    pods.map((pod) => cluster.patch(refOf(pod), { metadata: { labels: { [SKIP_CHECKS]: "true" } } }).catch(absent)),
  );
  did(`let ${pods.length} pod(s) stop without waiting for a quorum`);
  // The hook reads the label from a file, which the kubelet updates a little later.
  for (const { metadata } of pods) {
    await waitFor(async () => {
      const pod: Pod | undefined = await cluster.get({ apiVersion: "v1", kind: "Pod", ...metadata });
      if (!pod || !isRunning(pod, BROKER_CONTAINER)) return undefined;
      const seen = await new Broker(cluster, pod).readFile(`/etc/pod-info/${SKIP_CHECKS}`).catch(unanswered);
      return seen === "true" ? undefined : `pod ${metadata.name} has not seen the label yet`;
    });
  }
}

export function summaryOfStop(hasClaims: boolean, deletesClaims: boolean): string {
  if (!hasClaims) return "stop every node, which has no claim to keep its data on";
  return `stop every node, ${deletesClaims ? "and delete" : "keeping"} the claims`;
}

export async function assessStop(
  { manifest, observed, context, statuses }: Situation,
  { object, restarts }: PlannedSet,
  serverConf: ConfigMap,
): Promise<Proposal> {
  const { current, rabbitmqName, pods, claims, checkpoint } = observed;
  const [running, wanted] = [current?.spec?.replicas ?? 0, replicasOf(manifest)];
  const findings = running === 0 && wanted > 0 ? guardRestart(manifest, wanted, observed) : [];
  const all = running > 0 && wanted === 0;
  const hasClaims = claims.length > 0 || pods.some(hasDisk);
  const deletes = all && hasClaims && object.spec?.persistentVolumeClaimRetentionPolicy?.whenScaled === "Delete";
  const moves =
    !!current &&
    !!observed.serverConf &&
    hasClaims &&
    !checkpoint.fresh &&
    dataLocationOf(current.spec?.template.spec, observed.serverConf.data?.[ENV_CONFIG]) !==
      dataLocationOf(object.spec?.template.spec, serverConf.data[ENV_CONFIG]);
  const image = imageIn(object.spec?.template.spec) ?? "";
  const migrates =
    manifest.spec.autoEnableAllFeatureFlags &&
    checkpoint.flagsEnabledOn !== image &&
    wanted > 0 &&
    pluginsOf(manifest).some((name) => DELAYED.test(name)) &&
    movesToKhepri(versionOf(image), (await statuses())[0]?.status) &&
    !checkpoint.fresh;
  const upheaval: Upheaval = {
    stopping: all ? pods.map(({ metadata }) => metadata.name) : restarts,
    wipes: deletes || moves,
    plugins: { from: formerPluginsOf(observed), to: pluginsOf(manifest) },
    migrates,
    username: checkpoint.username,
  };
  const input = { rabbitmqName, upheaval, all, lossPlanned: false };
  const stops = all || restarts.length > 0;
  if (observed.fresh || (!stops && !moves && !migrates && isEqual(checkpoint.plugins, pluginsOf(manifest))))
    return { findings, task: stop.task(input, undefined) };

  const contents = await observeContents(context.cluster, upheaval, { pods, statuses });
  const losses = [...(deletes ? [`delete ${claims.length} claim(s)`] : []), ...lossesIn(upheaval, pods, contents)];
  const stopsAll = summaryOfStop(hasClaims, deletes);
  if (losses.length === 0) {
    const due: Effect = all
      ? { impact: "disruptive", summary: stopsAll }
      : { impact: "safe", summary: "check once more that the restart loses nothing" };
    return { findings, task: stop.task(input, stops ? due : undefined) };
  }
  const disabled = difference(contents.enabled, pluginsOf(manifest)).toSorted();
  const summary = [
    ...(all ? [stopsAll] : stops ? [`restart the brokers${hasClaims ? "" : ", which have no claims"}`] : []),
    ...(moves ? ["change their data folder or node name, so that they start empty"] : []),
    ...(disabled.length > 0 ? [`disable ${disabled.join(", ")}`] : []),
    ...(migrates ? ["enable khepri_db"] : []),
  ].join(", and ");
  const due: Effect = { impact: "destructive", summary, stake: stakeOf(rabbitmqName, losses), discards: true };
  return { findings, task: stop.task({ ...input, lossPlanned: true }, due) };
}

/** A name that the brokers never accepted, such as a mistyped one, is in the ConfigMap alone. */
function formerPluginsOf({ pluginsConf, checkpoint }: Observed): string[] {
  const listed = pluginsConf && pluginsIn(pluginsConf.data?.enabled_plugins);
  return listed && checkpoint.plugins ? intersection(listed, checkpoint.plugins) : (listed ?? checkpoint.plugins ?? []);
}

export const stop = defineProcedure({
  name: "stop",
  input: z.object({
    rabbitmqName: namespacedNameSchema,
    upheaval: upheavalSchema,
    all: z.boolean(),
    lossPlanned: z.boolean(),
  }),
  async run({ rabbitmqName, upheaval, all, lossPlanned }, step) {
    const pods = await listPods(step.cluster, rabbitmqName);
    const statuses = () => askNodes(step.cluster, pods);
    if (!lossPlanned) await refuseNewLosses(rabbitmqName, upheaval, { pods, statuses }, step);
    if (all) await skipPreStopChecks(pods, step);
  },
});

/** For what was planned as losing nothing. */
export async function refuseNewLosses(
  rabbitmqName: NamespacedName,
  upheaval: Upheaval,
  brokers: Brokers,
  step: Step,
): Promise<void> {
  if (step.approved) return;
  const losses = lossesIn(upheaval, brokers.pods, await observeContents(step.cluster, upheaval, brokers));
  if (losses.length === 0) return;
  throw new HoldfastError(
    `The brokers were left as they are, since the change now ${stakeOf(rabbitmqName, losses)}. Plan again.`,
  );
}
