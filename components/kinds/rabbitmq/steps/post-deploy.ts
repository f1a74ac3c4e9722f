/** What is done to the brokers once they are all ready. Each is due while its checkpoint differs from its goal. */
import { isEqual } from "es-toolkit/predicate";
import { z } from "zod";
import { namespacedNameSchema, refOf } from "../../../core/objects.ts";
import type { Step } from "../../../core/procedure.ts";
import { secretRef, valuesOf } from "../../../core/secrets.ts";
import type { Pod } from "../../../kubernetes/workloads/pods.ts";
import { Broker } from "../broker.ts";
import type { Checkpoint, writeCheckpoint } from "../checkpoint.ts";
import { movesToKhepri } from "../guards/version.ts";
import type { NodeStatuses } from "../observe/nodes.ts";
import { TLS_DIRECTORY } from "../render/listeners.ts";
import { parseVersion } from "../version.ts";
import { applyStoredPassword } from "./credentials.ts";
import { growOnto } from "./members.ts";
import { refuseNewLosses, SKIP_CHECKS } from "./stop.ts";

export const goalSchema = z.object({
  rabbitmqName: namespacedNameSchema,
  image: z.string(),
  replicas: z.number(),
  plugins: z.array(z.string()),
  certificates: z.array(z.object({ secret: z.string(), file: z.string() })),
  certificatesDigest: z.string(),
  enableFlags: z.boolean(),
  growQueues: z.boolean(),
  rebalance: z.boolean(),
  /** The plan said that this pass loses something. */
  lossPlanned: z.boolean(),
});

export type Goal = z.infer<typeof goalSchema>;

export interface Facts {
  checkpoint: Checkpoint;
  pods: Pod[];
  /** The pods have restarted, or are about to, since the brokers were last all ready. */
  rolled: boolean;
}

interface PostDeployStep {
  summary: string;
  isDue(goal: Goal, facts: Facts): boolean;
  /** Gives what to remember of it. */
  run(
    goal: Goal,
    at: { pods: Pod[]; brokers: Broker[]; statuses: NodeStatuses },
    step: Step,
  ): Promise<Parameters<typeof writeCheckpoint>[2]>;
}

export const POST_DEPLOY_STEPS: PostDeployStep[] = [
  {
    // A scale to zero that was called off leaves the label, and those pods would stop without regard for quorum.
    summary: "arm the pods' quorum check again",
    isDue: (_goal, { pods }) => pods.some(({ metadata }) => metadata.labels?.[SKIP_CHECKS]),
    async run(_goal, { pods }, { cluster, did }) {
      for (const pod of pods) await cluster.patch(refOf(pod), { metadata: { labels: { [SKIP_CHECKS]: null } } });
      did("armed the pods' quorum check");
      return {};
    },
  },
  {
    summary: "set the password",
    isDue: (_goal, { checkpoint }) => !!checkpoint.passwordPending,
    run: ({ rabbitmqName }, { pods }, step) => applyStoredPassword(rabbitmqName, pods, step).then(() => ({})),
  },
  {
    summary: "set the plugins",
    isDue: ({ plugins }, { checkpoint }) => !isEqual(plugins, checkpoint.plugins),
    async run({ rabbitmqName, plugins, lossPlanned }, { pods, brokers, statuses }, step) {
      const upheaval = { stopping: [], wipes: false, plugins: { from: [], to: plugins } };
      if (!lossPlanned) await refuseNewLosses(rabbitmqName, upheaval, { pods, statuses: async () => statuses }, step);
      for (const broker of brokers) {
        const enabled = await broker.enabledPlugins();
        if (isEqual(enabled.toSorted(), plugins.toSorted())) continue;
        await broker.run(["rabbitmq-plugins", "set", ...plugins], { timeoutMs: step.remainingMs() });
        step.did(`set the plugins in ${broker.pod}`);
      }
      return { plugins };
    },
  },
  {
    summary: "load the certificates",
    isDue: (goal, { checkpoint }) =>
      goal.certificates.length > 0 && goal.certificatesDigest !== checkpoint.certificates,
    async run({ rabbitmqName, certificates, certificatesDigest }, { pods, brokers }, { cluster, did, waitFor }) {
      // Any change to a pod has the kubelet look at its volumes now, and not in a minute.
      const annotations = { "applied.holdfast.dev/certificates": certificatesDigest };
      for (const pod of pods) await cluster.patch(refOf(pod), { metadata: { annotations } });
      for (const broker of brokers) {
        for (const { secret, file } of certificates) {
          await waitFor(async () => {
            const wanted = valuesOf(await cluster.get(secretRef(rabbitmqName.namespace, secret)))[file];
            const has = await broker.readFile(`${TLS_DIRECTORY}/${file}`);
            return has === wanted ? undefined : `pod ${broker.pod} does not have the new ${file} yet`;
          });
        }
        await broker.run(["rabbitmqctl", "eval", "ssl:clear_pem_cache()."]);
        did(`loaded the certificates in ${broker.pod}`);
      }
      return { certificates: certificatesDigest };
    },
  },
  {
    summary: "enable all feature flags",
    isDue: ({ enableFlags, image }, { checkpoint }) =>
      !!checkpoint.fresh || (enableFlags && checkpoint.flagsEnabledOn !== image),
    async run({ rabbitmqName, image, lossPlanned }, { pods, brokers, statuses }, step) {
      const { status } = statuses[0]!;
      const version = parseVersion(Object.values(status.versions)[0]?.rabbitmq_version ?? "");
      const upheaval = { stopping: [], wipes: false, migrates: movesToKhepri(version, status) };
      if (upheaval.migrates && !lossPlanned)
        await refuseNewLosses(rabbitmqName, upheaval, { pods, statuses: async () => statuses }, step);
      await brokers[0]!.run(["rabbitmqctl", "enable_feature_flag", "all"], { timeoutMs: step.remainingMs() });
      step.did("enabled all feature flags");
      return { fresh: null, flagsEnabledOn: image };
    },
  },
  {
    summary: "grow the queues onto every node",
    isDue: ({ growQueues, replicas }, { checkpoint }) => growQueues && checkpoint.grownTo !== replicas,
    async run({ replicas }, { brokers, statuses }, step) {
      await growOnto(brokers[0]!, statuses[0]!.status.running_nodes, step);
      return { grownTo: replicas };
    },
  },
  {
    summary: "rebalance the queues",
    isDue: ({ rebalance, replicas }, { rolled }) => rebalance && replicas > 1 && rolled,
    async run(_goal, { brokers }, step) {
      await brokers[0]!.run(["rabbitmq-queues", "rebalance", "all"], { timeoutMs: step.remainingMs() });
      step.did("rebalanced the queues");
      return {};
    },
  },
];
