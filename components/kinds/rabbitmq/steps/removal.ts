/** Removing a cluster for good. */
import { z } from "zod";
import { absent } from "../../../core/errors.ts";
import { namespacedNameSchema, refOf } from "../../../core/objects.ts";
import { defineProcedure } from "../../../core/procedure.ts";
import { claimsOf } from "../../../kubernetes/workloads/claims.ts";
import { readCheckpoint } from "../checkpoint.ts";
import { hasDisk, lossesIn, stakeOf } from "../guards/losses.ts";
import { refsOf } from "../names.ts";
import { observeContents } from "../observe/contents.ts";
import { askNodes, listPods } from "../observe/nodes.ts";
import { skipPreStopChecks, summaryOfStop } from "./stop.ts";

/** Stored data. */
const removalInput = z.object({ place: namespacedNameSchema, deleteData: z.boolean(), claims: z.array(z.string()) });

/** Runs before the StatefulSet is deleted. */
export const release = defineProcedure({
  name: "release",
  input: removalInput,
  async effect({ place: rabbitmqName, deleteData, claims }, cluster) {
    const [pods, found, { username }] = await Promise.all([
      listPods(cluster, rabbitmqName),
      claimsOf(cluster, refsOf(rabbitmqName).statefulSet, claims),
      readCheckpoint(cluster, rabbitmqName),
    ]);
    const doomed = deleteData ? found.length : 0;
    const upheaval = { stopping: pods.map(({ metadata }) => metadata.name), wipes: doomed > 0, username };
    const contents = await observeContents(cluster, upheaval, { pods, statuses: () => askNodes(cluster, pods) });
    const losses = lossesIn(upheaval, pods, contents);
    const total = contents.queues?.reduce((sum, { messages = 0 }) => sum + messages, 0);
    const stops = `stop ${pods.length} broker(s)${total === undefined ? "" : ` with ${total} messages`}`;
    const keeps = found.length > 0 ? [`${doomed > 0 ? "delete" : "keep"} ${found.length} claim(s)`] : [];
    return {
      // Even an empty broker has clients, and they lose it.
      impact: "destructive",
      summary: summaryOfStop(found.length > 0 || pods.some(hasDisk), doomed > 0),
      stake: stakeOf(rabbitmqName, [stops, ...keeps, ...losses]),
      discards: !deleteData && losses.length > 0,
    };
  },
  async run({ place: rabbitmqName, deleteData, claims }, step) {
    const { cluster } = step;
    const { statefulSet } = refsOf(rabbitmqName);
    if (!deleteData) {
      // Whatever was edited by hand, or left by an earlier policy, the claims must not go with the StatefulSet.
      const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: "Retain", whenScaled: "Retain" } };
      await cluster.patch(statefulSet, { spec }).catch(absent);
      const owned = (await claimsOf(cluster, statefulSet, claims)).filter(
        ({ metadata }) => metadata.ownerReferences?.length,
      );
      for (const claim of owned) await cluster.patch(refOf(claim), { metadata: { ownerReferences: null } });
    }
    await skipPreStopChecks(await listPods(cluster, rabbitmqName), step);
  },
});

/** Runs after the StatefulSet is deleted, which the provider does not wait for. */
export const cleanUp = defineProcedure({
  name: "clean-up",
  input: removalInput,
  async run({ place: rabbitmqName, deleteData, claims }, { cluster, did, waitFor }) {
    const { statefulSet, versionPod } = refsOf(rabbitmqName);
    await cluster.delete(versionPod);
    // An interrupted swap can leave pods that nothing owns.
    for (const pod of await listPods(cluster, rabbitmqName)) await cluster.delete(refOf(pod));
    await waitFor(async () => {
      const left = (await listPods(cluster, rabbitmqName))[0] ?? (await cluster.get(statefulSet));
      return left && `${left.kind} ${left.metadata.name} is stopping`;
    });
    for (const claim of deleteData ? await claimsOf(cluster, statefulSet, claims) : []) {
      await cluster.delete(refOf(claim));
      did(`deleted claim ${claim.metadata.name}`);
    }
  },
});
