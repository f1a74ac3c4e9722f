/** "Fault" numbers the known faults of Config Connector's controller. The others are in test/long/alloydb*. */
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { formatFinding, formatPath, isRefusal } from "../../components/core/findings.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { checkManifests } from "../../components/environment/check.ts";
import { manifestsOf } from "../../components/kinds/alloydb/export.ts";
import { membersOf } from "../../components/kinds/alloydb/family.ts";
import { compare } from "../../components/kinds/alloydb/fields.ts";
import { accessOf } from "../../components/kinds/alloydb/google/settings.ts";
import { tokenSourceOf } from "../../components/kinds/alloydb/google/token.ts";
import { guard, guardIdentity } from "../../components/kinds/alloydb/guards/index.ts";
import { effectOf } from "../../components/kinds/alloydb/guards/stakes.ts";
import { healthOf } from "../../components/kinds/alloydb/health.ts";
import { argumentsOf } from "../../components/kinds/alloydb/render.ts";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { order } from "../../components/manifests/order.ts";
import { shownCluster, shownInstance } from "../../sandbox/alloydb/defaults.ts";
import { fakeAlloyDb } from "../../sandbox/alloydb/server.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { Google } from "../support/alloydb.ts";

const { cluster, secondary, instance, pool, user } = manifestsIn("shop");
const MAIN = "projects/shop/locations/europe-west1/clusters/main";
const NETWORK = { networkConfig: { network: "projects/shop/global/networks/default" } };

async function read(...manifests: KubeObject[]) {
  const folder = await mkdtemp(join(tmpdir(), "holdfast-unit-"));
  onTestFinished(() => rm(folder, { recursive: true }));
  await writeFile(join(folder, "all.json"), JSON.stringify({ apiVersion: "v1", kind: "List", items: manifests }));
  const { manifests: checked, problems } = await checkManifests([folder]);
  return { checked, problems, members: membersOf(checked.map(({ manifest }) => manifest)) };
}

/** The last manifest against what Google would return for `stored`. */
async function against(stored: JsonObject, manifest: KubeObject, appliedBody?: JsonObject) {
  const { members, problems } = await read(...(manifest.kind === "AlloyDBCluster" ? [] : [cluster("main")]), manifest);
  expect(problems.filter(isRefusal)).toEqual([]);
  const wanted = members.at(-1)!;
  const base = { name: wanted.name, instanceType: "PRIMARY", clusterType: "PRIMARY" };
  const live =
    wanted.sort === "cluster"
      ? shownCluster({ ...base, ...NETWORK, ...stored })
      : shownInstance({ ...base, ...stored });
  const next = { ...wanted, deletes: false, force: false };
  const applied = appliedBody && { ...next, body: appliedBody };
  const comparison = compare(wanted, live, appliedBody);
  const situation = { wanted, live, applied, gaps: comparison.gaps };
  return {
    ...argumentsOf(next, comparison, true),
    gaps: comparison.gaps.map(({ path }) => formatPath(path)),
    said: [...guard(situation)].map(formatFinding).join("\n"),
    impact: effectOf({ ...situation, next, fields: comparison.fields, automatedBackups: 0 })?.impact ?? "safe",
  };
}

const primary = (spec = {}, metadata = {}) => instance("primary", "main", spec, metadata);
const deleting = (name: string) => ({ annotations: { "holdfast.dev/delete-data": name } });

test("a cluster that is about to be restored warns that its initial user is ignored", async () => {
  const initialUser = { password: { value: "new" } };
  const restoreBackupSource = { backupNameRef: { external: "projects/shop/locations/europe-west1/backups/last" } };
  async function onCreation(spec: JsonObject) {
    const { members } = await read(cluster("main", spec));
    return [...guard({ wanted: members[0]!, gaps: [] })];
  }
  const [finding, ...more] = await onCreation({ initialUser, restoreBackupSource });
  expect([formatPath(finding!.field), isRefusal(finding!), more]).toEqual(["spec.initialUser", false, []]);
  expect(await onCreation({ initialUser })).toEqual([]);
  expect((await against({}, cluster("main", { initialUser, restoreBackupSource }))).said).toBe("");
});

describe("offline", () => {
  const withMain = (...more: KubeObject[]) => [cluster("main"), primary(), ...more];
  const ofPrimary = (spec: object) => [cluster("main"), primary(spec)];
  const window = { day: "MONDAY", startTime: { hours: 1 } };
  test.for<[string, KubeObject[]]>([
    ["metadata.name", [cluster("v1.main")]],
    ["spec.resourceID", [cluster("main", { resourceID: "1st" })]],
    ["metadata.labels.version", [cluster("main", {}, { labels: { version: "v1.2" } })]],
    ["spec.projectRef", [cluster("main", { projectRef: { external: "123456" } })]],
    ["spec.projectRef", [cluster("main", { projectRef: { external: "shop", name: "shop" } })]],
    ["spec.networkConfig", [cluster("main", { networkRef: { external: "default" } })]],
    ["spec.networkConfig.networkRef", [cluster("main", { networkConfig: { networkRef: { name: "absent" } } })]],
    ["spec.secondaryConfig", [cluster("main", { clusterType: "SECONDARY" })]],
    ["spec.automatedBackupPolicy.backupWindow", [cluster("main", { automatedBackupPolicy: { backupWindow: "60s" } })]],
    [
      "spec.automatedBackupPolicy.weeklySchedule.startTimes[0].minutes",
      [cluster("main", { automatedBackupPolicy: { weeklySchedule: { startTimes: [{ minutes: 5 }] } } })],
    ],
    [
      "spec.automatedBackupPolicy.timeBasedRetention",
      [
        cluster("main", {
          automatedBackupPolicy: {
            quantityBasedRetention: { count: 1 },
            timeBasedRetention: { retentionPeriod: "86400s" },
          },
        }),
      ],
    ],
    [
      "spec.maintenanceUpdatePolicy.maintenanceWindows",
      [cluster("main", { maintenanceUpdatePolicy: { maintenanceWindows: [window, window] } })],
    ],
    ['metadata.annotations["holdfast.dev/delete-data"]', [cluster("main", {}, deleting("main")), primary()]],
    [
      "spec.maintenanceUpdatePolicy.maintenanceWindows[0].startTime",
      [cluster("main", { maintenanceUpdatePolicy: { maintenanceWindows: [{ ...window, startTime: {} }] } })],
    ],
    ["spec.deletionPolicy", withMain(secondary("east", "main", {}, deleting("east")))],
    ["spec.secondaryConfig.primaryClusterNameRef", [cluster("main"), secondary("east", "main")]],
    [
      "spec.machineConfig",
      [
        ...ofPrimary({ machineConfig: { cpuCount: 2 } }),
        secondary("east", "main"),
        instance("east", "east", { machineConfig: { cpuCount: 4 } }),
      ],
    ],
    ["spec.machineConfig.cpuCount", ofPrimary({ machineConfig: { cpuCount: 3 } })],
    [
      "spec.machineConfig.machineType",
      ofPrimary({ machineConfig: { cpuCount: 2, machineType: "c4a-highmem-4-lssd" } }),
    ],
    ["spec.gceZone", ofPrimary({ gceZone: "europe-west1-b" })],
    ["spec.databaseFlags.a", ofPrimary({ databaseFlags: { a: true } })],
    [
      "spec.networkConfig.authorizedExternalNetworks",
      ofPrimary({ networkConfig: { authorizedExternalNetworks: [{ cidrRange: "203.0.113.0/24" }] } }),
    ],
    ["spec.queryInsightsConfig.queryStringLength", ofPrimary({ queryInsightsConfig: { queryStringLength: 10 } })],
    ["spec.observabilityConfig", ofPrimary({ queryInsightsConfig: {}, observabilityConfig: {} })],
    ["spec.instanceTypeRef", ofPrimary({ instanceType: "SECONDARY" })],
    ["spec.instanceType", ofPrimary({ instanceTypeRef: undefined })],
    ["spec.instanceType", withMain(instance("second", "main"))],
    ["spec.clusterRef", [cluster("main"), pool("pool", "main")]],
    ["spec.clusterRef", [user("app", "main", { clusterRef: { external: "projects/123/locations/l/clusters/c" } })]],
    ["spec.readPoolConfig", withMain(pool("pool", "main", { readPoolConfig: undefined }))],
    [
      "spec.readPoolConfig.nodeCount",
      withMain(pool("a", "main", { readPoolConfig: { nodeCount: 20 } }), pool("b", "main")),
    ],
    ["spec.resourceID", withMain(user("app", "main", { resourceID: "a&userId=postgres" }))],
    ["metadata.name", [cluster("main"), cluster("again", { resourceID: "main" })]],
  ])("case %# is refused at %s", async ([field, manifests]) => {
    const { problems } = await read(...manifests);
    expect(new Set(problems.filter(isRefusal).map((problem) => formatPath(problem.field)))).toEqual(new Set([field]));
  });

  test("fault 1: a plain instanceType is taken, and an empty one is refused", async () => {
    const typed = (instanceType: string) => read(...ofPrimary({ instanceType, instanceTypeRef: undefined }));
    expect((await typed("PRIMARY")).problems).toEqual([]);
    expect((await typed("")).problems).toMatchObject([{ severity: "refusal", field: ["spec", "instanceType"] }]);
  });

  test("v1alpha1, an e-mail address for a user and an unknown machine family are taken", async () => {
    const alpha = {
      ...primary({ machineConfig: { machineType: "x9-highmem-6" } }),
      apiVersion: "alloydb.cnrm.cloud.google.com/v1alpha1",
    };
    const { problems, members } = await read(
      cluster("main"),
      alpha,
      user("ci", "main", { resourceID: "ci@shop.iam", userType: "ALLOYDB_IAM_USER" }),
    );
    expect(problems).toMatchObject([{ severity: "warning" }]);
    expect(members.map(({ name }) => name)).toEqual([MAIN, `${MAIN}/instances/primary`, `${MAIN}/users/ci@shop.iam`]);
  });

  test("references by name are resolved from other kinds' manifests", async () => {
    const other = (group: string, kind: string, name: string, spec = {}) => ({
      apiVersion: `${group}.cnrm.cloud.google.com/v1beta1`,
      kind,
      metadata: { name },
      spec,
    });
    const { problems, members } = await read(
      other("resourcemanager", "Project", "p", { resourceID: "real-id" }),
      other("compute", "ComputeNetwork", "net", { resourceID: "vpc" }),
      other("kms", "KMSKeyRing", "ring", { location: "europe-west1" }),
      other("kms", "KMSCryptoKey", "key", { keyRingRef: { name: "ring" } }),
      other("alloydb", "AlloyDBBackup", "last", { location: "europe-west1", projectRef: { external: "projects/old" } }),
      cluster("main", {
        projectRef: { name: "p" },
        networkConfig: { networkRef: { name: "net" } },
        encryptionConfig: { kmsKeyNameRef: { name: "key" } },
        restoreBackupSource: { backupNameRef: { name: "last" } },
      }),
    );
    expect(problems).toEqual([]);
    expect(members[0]).toMatchObject({
      name: "projects/real-id/locations/europe-west1/clusters/main",
      body: {
        networkConfig: { network: "projects/real-id/global/networks/vpc" },
        encryptionConfig: { kmsKeyName: "projects/real-id/locations/europe-west1/keyRings/ring/cryptoKeys/key" },
        restoreBackupSource: { backupName: "projects/old/locations/europe-west1/backups/last" },
      },
    });
  });

  test("the order does not depend on that of the files, and siblings only follow each other", async () => {
    const manifests = withMain(
      pool("a", "main"),
      pool("b", "main"),
      user("app", "main"),
      secondary("east", "main"),
      instance("east-1", "east"),
    );
    for (const given of [manifests, manifests.toReversed()]) {
      const entries = order((await read(...given)).checked);
      expect(entries.map(({ manifest }) => manifest.metadata.name)).toEqual([
        "main",
        "primary",
        "a",
        "b",
        "app",
        "east",
        "east-1",
      ]);
      expect(entries[3]!.needs).not.toContain(entries[2]!.id);
      expect(entries[3]!.follows).toContain(entries[2]!.id);
    }
  });
});

describe("against what Google has", () => {
  test("fault 2: a label changes the labels alone, and other tools' labels are no difference", async () => {
    const { gaps, ignoreChanges } = await against({ labels: { foreign: "x" } }, primary({}, { labels: { team: "a" } }));
    expect(gaps).toEqual(["labels.team"]);
    expect(ignoreChanges).toContain("availabilityType");
  });

  test("fault 3: a manifest without labels gives up those that it had", async () => {
    expect((await against({ labels: { team: "a" } }, primary(), { labels: { team: "a" } })).gaps).toEqual([
      "labels.team",
    ]);
  });

  test("fault 4: an export has its kind, a short name and its cluster", () => {
    const live = {
      ...shownInstance({ instanceType: "PRIMARY" }),
      name: `${MAIN.replace("shop", "42")}/instances/primary`,
    };
    expect(manifestsOf([{ sort: "instance", live }], "shop")).toMatchObject([
      {
        kind: "AlloyDBInstance",
        metadata: { name: "primary" },
        spec: { clusterRef: { external: MAIN }, instanceTypeRef: { external: "PRIMARY" } },
      },
    ]);
  });

  test("fault 5: prefixed labels are not sent", async () => {
    expect(
      (await against({}, cluster("main", {}, { labels: { "app.kubernetes.io/name": "Shop", team: "a" } }))).args.labels,
    ).toEqual({ team: "a" });
  });

  test("fault 7: a leaf is compared with a block that is absent", async () => {
    expect((await against({}, primary({ networkConfig: { enableOutboundPublicIp: true } }))).gaps).toEqual([
      "networkConfig.enableOutboundPublicIp",
    ]);
  });

  test("fault 8: false and empty are the same as absent", async () => {
    const off = {
      networkConfig: { enablePublicIp: false, authorizedExternalNetworks: [] },
      annotations: {},
      databaseFlags: {},
    };
    expect((await against({}, primary(off))).gaps).toEqual([]);
  });

  test("fault 12: assistiveExperiencesEnabled alone is a change, and the rest of its block is kept", async () => {
    const { gaps, args } = await against(
      { observabilityConfig: { enabled: true } },
      primary({ observabilityConfig: { assistiveExperiencesEnabled: true } }),
    );
    expect(gaps).toEqual(["observabilityConfig.assistiveExperiencesEnabled"]);
    expect(args.observabilityConfig).toMatchObject({
      enabled: true,
      assistiveExperiencesEnabled: true,
      maxQueryStringLength: 10_240,
    });
  });

  test("an edit of one leaf keeps the others, and does not switch a backup on", async () => {
    const { args } = await against(
      { continuousBackupConfig: { enabled: false } },
      cluster("main", { continuousBackupConfig: { recoveryWindowDays: 20 } }),
    );
    expect(args.continuousBackupConfig).toEqual({ enabled: false, recoveryWindowDays: 20 });
  });

  const asSecondary = {
    clusterType: "SECONDARY",
    secondaryConfig: { primaryClusterName: "projects/shop/locations/us-west1/clusters/x" },
  };
  test.for<[string, JsonObject, KubeObject, JsonObject?]>([
    ["Nothing is promoted", asSecondary, cluster("main")],
    [
      "cannot change together with labels.a",
      asSecondary,
      cluster("main", {}, { labels: { a: "b" } }),
      { clusterType: "SECONDARY" },
    ],
    [
      "cannot be made SECONDARY",
      {},
      cluster("main", {
        clusterType: "SECONDARY",
        secondaryConfig: { primaryClusterNameRef: { external: asSecondary.secondaryConfig.primaryClusterName } },
      }),
      { clusterType: "PRIMARY" },
    ],
    ["cannot go back from POSTGRES_16", {}, cluster("main", { databaseVersion: "POSTGRES_15" })],
    ["cannot move from", {}, cluster("main", { networkConfig: { networkRef: { external: "other" } } })],
    ['from "k" to unset would replace the cluster', { encryptionConfig: { kmsKeyName: "k" } }, cluster("main")],
    [
      "midnight",
      { maintenanceUpdatePolicy: { maintenanceWindows: [{ day: "MONDAY", startTime: { hours: 0 } }] } },
      cluster("main"),
    ],
    ["Private Service Connect", { pscConfig: { pscEnabled: true } }, cluster("main")],
    ['from "READ_POOL" to "PRIMARY" would replace the instance', { instanceType: "READ_POOL" }, primary()],
    ["cannot send 0", {}, primary({ queryInsightsConfig: { queryPlansPerMinute: 0 } })],
  ])("refused: %s", async ([words, stored, manifest, applied]) => {
    expect((await against(stored, manifest, applied)).said).toContain(words);
  });

  test("a new project or region is named with both values", async () => {
    const [wanted] = (await read(cluster("main"))).members;
    expect([...guardIdentity(wanted!, "projects/old/locations/us-west1/clusters/main")].map(formatFinding)).toEqual([
      expect.stringContaining('spec.projectRef: Changing this from "old" to "shop"'),
      expect.stringContaining('spec.location: Changing this from "us-west1" to "europe-west1"'),
    ]);
  });

  test.for<[string, JsonObject, KubeObject]>([
    ["destructive", {}, cluster("main", { continuousBackupConfig: { enabled: false } })],
    ["destructive", {}, cluster("main", { continuousBackupConfig: { recoveryWindowDays: 1 } })],
    ["safe", {}, cluster("main", { continuousBackupConfig: { recoveryWindowDays: 30 } })],
    ["destructive", { networkConfig: { enablePublicIp: true } }, primary({ networkConfig: { enablePublicIp: false } })],
    ["disruptive", {}, primary({ databaseFlags: { max_connections: "200" } })],
  ])("case %# is %s", async ([impact, stored, manifest]) => {
    expect((await against(stored, manifest)).impact).toBe(impact);
  });

  test.for([
    ["READY", "Healthy"],
    ["MAINTENANCE", "Progressing"],
    ["FAILED", "Unhealthy"],
  ])("the state %s is %s", ([state, expected]) => {
    expect(healthOf(MAIN, { name: MAIN, state }).state).toBe(expected);
  });
});

describe("the client", () => {
  test("follows pages, outlasts a 429, and takes only a 404 for absent", async () => {
    const server = fakeAlloyDb().listen(0, "127.0.0.1");
    await once(server, "listening");
    onTestFinished(() => void server.close());
    const google = new Google("shop", {
      accessToken: "t",
      alloydbCustomEndpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1beta/`,
    });
    const place = "projects/shop/locations/europe-west1";
    for (const clusterId of ["a", "b", "c"]) await google.api.send("POST", `${place}/clusters`, { clusterId }, NETWORK);
    await google.set({ throttled: 1 });
    expect(await google.api.list(place, "clusters")).toHaveLength(3);
    expect(await google.api.get(MAIN)).toBeUndefined();
    await google.set({ forbidden: true });
    await expect(google.api.get(MAIN)).rejects.toThrow("403");
  });

  test("the stack's settings beat the variables", () => {
    const env = { GOOGLE_CREDENTIALS: "key.json", GOOGLE_OAUTH_ACCESS_TOKEN: "env" };
    expect(accessOf({}, env)).toEqual({ credentials: "key.json" });
    expect(accessOf({ "gcp:accessToken": "config" }, env)).toEqual({ accessToken: "config" });
  });

  test("a broken key is not quoted, and the sandbox's settings look for no credentials", async () => {
    await expect(tokenSourceOf({ credentials: '{"private_key": hush' })).rejects.toThrow("(the key is not valid JSON)");
    await expect(tokenSourceOf({ universeDomain: "holdfast.invalid" })).rejects.toThrow("sandbox");
  });
});

test("a secondary may be in its primary's region, but has no initial user", async () => {
  const saidOf = async (spec: JsonObject) =>
    (await read(cluster("main"), primary(), secondary("copy", "main", spec))).problems
      .filter(isRefusal)
      .map(formatFinding);
  expect(await saidOf({ location: "europe-west1" })).toEqual([]);
  expect(await saidOf({ initialUser: { password: { value: "x" } } })).toEqual([
    expect.stringMatching(/^spec.initialUser: /),
  ]);
});
