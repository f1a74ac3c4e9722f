/** What a stack remembers of its data and its Jobs, and what counts as lost. */
import { describe, expect, test } from "vitest";
import { gate } from "../../automation/plan/gate.ts";
import type { Cluster } from "../../components/core/cluster.ts";
import type { KubeObject, Live, ObjectRef } from "../../components/core/objects.ts";
import { plainKind } from "../../components/kinds/plain/index.ts";
import { childOfJob, templateDigestOf } from "../../components/kubernetes/objects/jobs.ts";
import { findHolders, type Uids, uidsToKeep } from "../../components/kubernetes/workloads/holders.ts";
import { identitiesIn } from "../../components/runtime/identities.ts";
import { parseState } from "../../components/runtime/state.ts";
import { manifestPlan, planWith } from "../support/plans.ts";

const key = (ordinal: number) => `PersistentVolumeClaim/shop/data-db-${ordinal}`;
const setOf = (spec: object): KubeObject => ({
  apiVersion: "apps/v1",
  kind: "StatefulSet",
  metadata: { name: "db", namespace: "shop" },
  spec: { volumeClaimTemplates: [{ metadata: { name: "data" } }], ...spec },
});

/** `there` has the metadata of each live object, by name. */
function holdingOf(spec: object, known: Uids, there: Record<string, object>) {
  const manifest = setOf(spec);
  const live = async ({ name }: ObjectRef) => (name in there ? ({ metadata: there[name] } as never) : undefined);
  const context = { cluster: {} as Cluster, live, all: [], config: {} };
  return findHolders({ kind: plainKind, manifest, rendered: [manifest] } as never, context, known);
}

describe("a StatefulSet's claims", () => {
  const known = { [key(0)]: "a", [key(1)]: "b" };
  const first = { "data-db-0": { uid: "a" } };
  const deleting = { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } };

  test.for<[string, object, Record<string, object>, RegExp?]>([
    ["both there", { replicas: 2 }, { ...first, "data-db-1": { uid: "b" } }],
    ["a third still to be made", { replicas: 3 }, { ...first, "data-db-1": { uid: "b" } }],
    ["one given up by scaling down", { replicas: 1 }, first],
    ["all given up, as the manifest asks", { replicas: 0, ...deleting }, {}],
    ["one gone", { replicas: 2 }, first, /data-db-1 is gone/],
    ["one gone while it is stopped", { replicas: 0 }, first, /data-db-1 is gone/],
    ["one replaced", { replicas: 2 }, { ...first, "data-db-1": { uid: "new" } }, /data-db-1 was replaced/],
    [
      "one on its way out",
      { replicas: 2 },
      { ...first, "data-db-1": { uid: "b", deletionTimestamp: "t" } },
      /being deleted/,
    ],
  ])("%s", async ([, spec, there, said]) => {
    expect((await holdingOf(spec, known, there)).lost.join()).toMatch(said || /^$/);
  });

  test("one that state only implies is lost with its StatefulSet, and not while that may still make it", async () => {
    expect((await holdingOf({}, { [key(0)]: "" }, {})).lost).toHaveLength(1);
    expect((await holdingOf({}, { [key(0)]: "" }, { db: {} })).lost).toEqual([]);
  });

  test("a replacement is remembered only once its loss is accepted, which no policy does", async () => {
    const holding = await holdingOf({ replicas: 1 }, known, { "data-db-0": { uid: "new" } });
    expect([uidsToKeep(holding, known, false), uidsToKeep(holding, known, true)]).toEqual([
      { [key(0)]: "a" },
      { [key(0)]: "new" },
    ]);
    const plan = planWith(manifestPlan("db", "destructive", { lost: "its claim is gone" }));
    expect([gate(plan, "all", false).apply, gate(plan, "all", true).apply]).toEqual([[], ["db"]]);
  });
});

test("the record outweighs a refreshed resource, and resources stand in where there is no record", () => {
  const under = "urn:pulumi:e::p::holdfast:index:Environment";
  const claim = (name: string, uid: string) => ({
    urn: `${under}$kubernetes:core/v1:PersistentVolumeClaim::local/PersistentVolumeClaim/shop/${name}`,
    type: "kubernetes:core/v1:PersistentVolumeClaim",
    id: `shop/${name}`,
    outputs: { metadata: { uid } },
  });
  const identities = {
    clusters: { local: { server: "a" }, emptied: { server: "b" } },
    data: { "local/PersistentVolumeClaim/shop/a": { "PersistentVolumeClaim/shop/a": "first" } },
  };
  const resources = [
    { urn: `${under}::e`, type: "holdfast:index:Environment", outputs: { identities } },
    { urn: `${under}$pulumi:providers:kubernetes::local`, type: "pulumi:providers:kubernetes" },
    claim("a", "refreshed"),
    claim("b", "unrecorded"),
    { urn: `${under}$kubernetes:batch/v1:Job::local/Job.batch/shop/j`, type: "kubernetes:batch/v1:Job", id: "shop/j" },
  ];
  const found = identitiesIn(parseState({ resources }));
  expect(Object.values(found.data).flatMap(Object.values)).toEqual(["first", "unrecorded"]);
  expect([Object.keys(found.clusters), found.jobs]).toEqual([["local"], { "local/Job.batch/shop/j": "" }]);
});

test("a Job that is gone runs again only for a new template, or with approval", () => {
  const job = (image: string, spec = {}, labels = {}): KubeObject => ({
    apiVersion: "batch/v1",
    kind: "Job",
    metadata: { name: "migrate", labels },
    spec: { ttlSecondsAfterFinished: 0, template: { spec: { containers: [{ image }] } }, ...spec },
  });
  const ran = templateDigestOf(job("v1"));
  const outcome = (manifest: KubeObject, ranWith?: string, live?: object) => {
    const child = childOfJob(manifest, live as Live, ranWith);
    return child && (child.effect?.impact ?? "applied");
  };
  expect([
    outcome(job("v1")),
    outcome(job("v1"), ran, { metadata: {} }),
    outcome(job("v2"), ran),
    outcome(job("v1"), ran),
    outcome(job("v1", { backoffLimit: 1 }, { team: "a" }), ran),
    outcome(job("v1", { ttlSecondsAfterFinished: undefined }), ran),
    outcome(job("v1"), ""),
  ]).toEqual(["applied", "applied", "applied", undefined, undefined, "destructive", "destructive"]);
});
