import * as fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { clusterSpec, instanceSpec, labels, userSpec } from "../support/alloydb-arbitraries.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { Google } from "../support/alloydb.ts";
import { TestProject } from "../support/project.ts";

const SEED = Number(process.env.HOLDFAST_TEST_SEED ?? 20_261_226);
const [FAMILIES, ROUNDS] = [6, 3];

// A pass takes seconds, so each one carries many cases, and a failure is not shrunk.
test(`for random manifests and edits, no plan replaces anything and a second pass sends no write (seed ${SEED})`, async () => {
  const project = await TestProject.create("alloy-random");
  onTestFinished(() => project.dispose());
  const google = new Google(project.name);
  const { cluster, instance, pool, user } = manifestsIn(project.name);
  await google.set({ conflicts: true, operationMs: 20 });
  const family = fc.tuple(clusterSpec, instanceSpec(false), instanceSpec(true), userSpec, labels, labels);
  const rounds = await fc.sample(fc.array(family, { minLength: FAMILIES, maxLength: FAMILIES }), {
    seed: SEED,
    numRuns: ROUNDS,
  });

  for (const [round, families] of rounds.entries()) {
    const manifests = families.flatMap(([ofCluster, ofPrimary, ofPool, ofUser, first, second], index) => [
      cluster(`c${index}`, ofCluster, { labels: first }),
      instance(`primary${index}`, `c${index}`, ofPrimary, { labels: second }),
      pool(`pool${index}`, `c${index}`, ofPool),
      user(`user${index}`, `c${index}`, ofUser),
    ]);
    await project.write("all", ...manifests);
    const { plan } = await project.up("--yes");
    const actions = new Set(plan.manifests.flatMap(({ changes }) => changes.map(({ action }) => action)));
    expect([...actions].filter((action) => action !== "run")).toEqual([round === 0 ? "create" : "update"]);
    const writes = await google.writes();
    expect(writes.length).toBeGreaterThan(FAMILIES);
    expect(writes.filter((write) => !write.startsWith("PATCH"))).toHaveLength(round === 0 ? manifests.length : 0);

    const again = await project.up("--yes");
    expect(await google.writes()).toEqual([]);
    expect(again.plan.manifests.filter(({ state }) => state !== "unchanged")).toEqual([]);
  }
});
