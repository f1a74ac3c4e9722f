/** Removing a cluster for good. */
import { z } from "zod";
import { claimsOf } from "../../../kubernetes/workloads/claims.ts";
import { absent } from "../../../core/errors.ts";
import { refOf } from "../../../core/objects.ts";
import { defineProcedure } from "../../../core/procedure.ts";
import { observeContents } from "../observe/contents.ts";
import { hasDisk, lossesIn, stakeOf } from "../guards/losses.ts";
import { listPods, placeSchema, recall, refsOf } from "../names.ts";
import { surveyNodes } from "../observe/nodes.ts";
import { skipPreStopChecks, summaryOfStop } from "./stop.ts";

const removalInput = z.object({ place: placeSchema, deleteData: z.boolean(), claims: z.array(z.string()) });

/** Runs before the StatefulSet is deleted. */
export const release = defineProcedure({
  name: "release",
  input: removalInput,
  async effect({ place, deleteData, claims }, cluster) {
    const [pods, found, { username }] = await Promise.all([
      listPods(cluster, place),
      claimsOf(cluster, refsOf(place).statefulSet, claims),
      recall(cluster, place),
    ]);
    const doomed = deleteData ? found.length : 0;
    const upheaval = { stopping: pods.map(({ metadata }) => metadata.name), wipes: doomed > 0, username };
    const contents = await observeContents(cluster, upheaval, { pods, survey: () => surveyNodes(cluster, pods) });
    const losses = lossesIn(upheaval, pods, contents);
    const held = contents.queues?.reduce((sum, { messages = 0 }) => sum + messages, 0);
    const stops = `stop ${pods.length} broker(s)${held === undefined ? "" : ` with ${held} messages`}`;
    const keeps = found.length > 0 ? [`${doomed > 0 ? "delete" : "keep"} ${found.length} claim(s)`] : [];
    return {
      // Even an empty broker has clients, and they lose it.
      impact: "destructive",
      summary: summaryOfStop(found.length > 0 || pods.some(hasDisk), doomed > 0),
      stake: stakeOf(place, [stops, ...keeps, ...losses]),
      discards: !deleteData && losses.length > 0,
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
    const { statefulSet, versionPod } = refsOf(place);
    await cluster.delete(versionPod);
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
