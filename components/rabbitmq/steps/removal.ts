/** Stopping every node at once, to scale to zero or for good. */
import { z } from "zod";
import { claimsOf } from "../../kubernetes/claims.ts";
import { absent, unanswered } from "../../kubernetes/errors.ts";
import { refOf } from "../../kubernetes/objects.ts";
import { isRunning, type Pod } from "../../kubernetes/pods.ts";
import { defineProcedure, type Step } from "../../kubernetes/procedure.ts";
import { Broker } from "../broker.ts";
import { guardRestart } from "../guards/replicas.ts";
import { listPods, placeSchema, refsOf } from "../place.ts";
import { replicasOf } from "../render/index.ts";
import { BROKER_CONTAINER } from "../render/names.ts";
import { isPersistent } from "../render/settings.ts";
import type { Proposal, Situation } from "../situation.ts";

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

export function assessStop({ manifest, observed }: Situation): Proposal {
  const { current, place } = observed;
  const [running, wanted] = [current?.spec?.replicas ?? 0, replicasOf(manifest)];
  const effect = isPersistent(manifest)
    ? { impact: "disruptive" as const, summary: "stop every node, keeping the claims" }
    : { impact: "destructive" as const, summary: "stop every node; with no claims, all data is lost" };
  return {
    task: stop.task({ place }, running > 0 && wanted === 0 ? effect : undefined),
    findings: running === 0 && wanted > 0 ? guardRestart(manifest, wanted, observed) : [],
  };
}

export const stop = defineProcedure({
  name: "stop",
  input: z.object({ place: placeSchema }),
  run: async ({ place }, step) => skipPreStopChecks(await listPods(step.cluster, place), step),
});

const removalInput = z.object({ place: placeSchema, deleteData: z.boolean(), claims: z.array(z.string()) });

/** Runs before the StatefulSet is deleted. */
export const release = defineProcedure({
  name: "release",
  input: removalInput,
  async effect({ place, deleteData, claims }, cluster) {
    const { length } = await claimsOf(cluster, refsOf(place).statefulSet, claims);
    return {
      impact: "destructive",
      summary: `stop every node, ${deleteData ? "and delete" : "keeping"} ${length} claim(s)`,
    };
  },
  async run({ place, deleteData, claims }, step) {
    const { cluster } = step;
    const { statefulSet } = refsOf(place);
    if (!deleteData) {
      // Whatever was edited by hand, or left by an earlier policy, the claims must not go with the StatefulSet.
      const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain", whenScaled: "Retain" } };
      await cluster.patch(statefulSet, { spec }).catch(absent);
      const owned = (await claimsOf(cluster, statefulSet, claims)).filter(
        ({ metadata }) => metadata.ownerReferences?.length,
      );
      for (const claim of owned) await cluster.patch(refOf(claim), { metadata: { ownerReferences: null } });
    }
    await skipPreStopChecks(await listPods(cluster, place), step);
  },
});

/** Runs after the StatefulSet is deleted, which the provider does not wait for. */
export const cleanUp = defineProcedure({
  name: "clean-up",
  input: removalInput,
  async run({ place, deleteData, claims }, { cluster, did, waitFor }) {
    const { statefulSet } = refsOf(place);
    // An interrupted swap can leave pods that nothing owns.
    for (const pod of await listPods(cluster, place)) await cluster.delete(refOf(pod));
    await waitFor(async () => {
      const left = (await listPods(cluster, place))[0] ?? (await cluster.get(statefulSet));
      return left && `${left.kind} ${left.metadata.name} is stopping`;
    });
    for (const claim of deleteData ? await claimsOf(cluster, statefulSet, claims) : []) {
      await cluster.delete(refOf(claim));
      did(`deleted claim ${claim.metadata.name}`);
    }
  },
});
