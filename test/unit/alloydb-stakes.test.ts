/** What each edit of a cluster, an instance or a user costs, against what Google has. */
import { describe, expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { membersOf } from "../../components/kinds/alloydb/family.ts";
import { compare } from "../../components/kinds/alloydb/fields.ts";
import { effectOf, rolesEffectOf } from "../../components/kinds/alloydb/guards/stakes.ts";
import { argumentsOf } from "../../components/kinds/alloydb/render.ts";
import { KINDS } from "../../components/kinds/index.ts";
import type { JsonObject } from "../../components/kubernetes/schema/values.ts";
import { parseDocument } from "../../components/manifests/parse.ts";
import { shownCluster, shownInstance, shownUser } from "../../sandbox/alloydb/defaults.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";

const { cluster, instance, pool, user } = manifestsIn("shop");
const SHOWN = { cluster: shownCluster, instance: shownInstance, user: shownUser };
const KEPT = { deletes: false, force: false };

function situationOf(stored: JsonObject, manifest: KubeObject, more: object = {}) {
  const all = [...(manifest.kind === "AlloyDBCluster" ? [] : [cluster("main")]), manifest];
  const wanted = membersOf(all.map((each) => parseDocument(structuredClone(each), KINDS).manifest!)).at(-1)!;
  const networkConfig = wanted.sort === "cluster" ? wanted.body.networkConfig : undefined;
  const { clusterType, instanceType, userType } = wanted.body;
  const live = SHOWN[wanted.sort]({ name: wanted.name, clusterType, instanceType, userType, networkConfig, ...stored });
  const comparison = compare(wanted, live, undefined);
  const applied = { ...wanted, ...KEPT, body: {} };
  return {
    wanted,
    live,
    applied,
    next: { ...wanted, ...KEPT },
    comparison,
    ...comparison,
    automatedBackups: 5,
    ...more,
  };
}

describe("a user's roles", () => {
  const editing = (from: string[], to: string[]) =>
    situationOf({ databaseRoles: from }, user("app", "main", { databaseRoles: to }));

  test("never reach the provider, whose update may send the password in its state", () => {
    const { next, comparison } = editing(["a"], ["a", "b"]);
    expect(argumentsOf(next, comparison, true).ignoreChanges).toEqual(
      expect.arrayContaining(["databaseRoles", "password"]),
    );
    expect(argumentsOf(next, comparison, false)).toMatchObject({
      args: { databaseRoles: ["a", "b"] },
      ignoreChanges: [],
    });
  });

  test("are granted unasked, and taken away only with approval", () => {
    expect(rolesEffectOf(editing(["a"], ["a"]))).toBeUndefined();
    expect(rolesEffectOf(editing(["b"], ["a", "b"]))).toEqual({ impact: "safe", summary: "grant a" });
    expect(rolesEffectOf(editing(["a", "c"], ["b"]))).toEqual({
      impact: "destructive",
      summary: "grant b and revoke a, c",
      stake: "would take a, c from user app of cluster main",
    });
    expect(rolesEffectOf(editing(["a"], []))?.impact).toBe("destructive");
  });
});

describe("a cluster", () => {
  const days = (count: number) => ({ timeBasedRetention: { retentionPeriod: `${count * 86_400}s` } });
  const newest = (count: number) => ({ quantityBasedRetention: { count } });
  const at = (...hours: number[]) => ({ weeklySchedule: { startTimes: hours.map((each) => ({ hours: each })) } });
  const editing = (from: object, to: object, more?: object) =>
    effectOf(
      situationOf(
        { automatedBackupPolicy: { enabled: true, ...from } },
        cluster("main", { automatedBackupPolicy: to }),
        more,
      ),
    );

  test.for<[string, object, object]>([
    ["a shorter time", days(14), days(7)],
    ["a lower count", newest(10), newest(3)],
    ["a count in place of a time", days(14), newest(100)],
    ["a time in place of a count", newest(10), days(100)],
    ["more runs under a count", { ...newest(10), ...at(1) }, at(1, 13)],
  ])("%s discards automated backups, if there are any", ([, from, to]) => {
    expect(editing(from, to)).toMatchObject({
      impact: "destructive",
      discards: true,
      stake: expect.stringContaining("5 automated backups of cluster main"),
    });
    expect(editing(from, to, { automatedBackups: 0 })).toBeUndefined();
  });

  test.for<[string, object, object]>([
    ["a longer time", days(14), days(30)],
    ["a higher count", newest(3), newest(10)],
    ["more runs under a time", { ...days(14), ...at(1) }, at(1, 13)],
    ["another hour", { ...newest(10), ...at(1) }, at(2)],
    ["switching it on", { enabled: false }, { enabled: true }],
  ])("%s needs nobody", ([, from, to]) => {
    expect(editing(from, to)).toBeUndefined();
  });

  test("switching automated backups off takes a protection away", () => {
    expect(editing({}, { enabled: false })).toMatchObject({
      impact: "destructive",
      summary: "stop its automated backups",
    });
  });

  test("a shorter continuous backup discards, and is named beside any other loss", () => {
    const spec = { continuousBackupConfig: { recoveryWindowDays: 4 }, automatedBackupPolicy: { enabled: false } };
    expect(effectOf(situationOf({ automatedBackupPolicy: { enabled: true } }, cluster("main", spec)))).toMatchObject({
      discards: true,
      stake:
        "would discard 10 of 14 days of continuous backup of cluster main; cluster main would get no more automated backups",
    });
  });

  test("giving up its deletion protection waits, once", () => {
    const deleting = { sort: "cluster", body: {}, deletes: true, force: false };
    expect(effectOf(situationOf({}, cluster("main"), { next: deleting }))?.summary).toBe(
      "turn off its deletion protection",
    );
    expect(effectOf(situationOf({}, cluster("main"), { next: deleting, applied: deleting }))).toBeUndefined();
    const forcing = { next: { ...deleting, force: true }, applied: deleting };
    expect(effectOf(situationOf({}, cluster("main"), forcing))?.stake).toContain("with its instances");
  });
});

describe("an instance", () => {
  const from = (...ranges: string[]) => ({
    networkConfig: { enablePublicIp: true, authorizedExternalNetworks: ranges.map((cidrRange) => ({ cidrRange })) },
  });
  const flags = (databaseFlags: object) => ({ databaseFlags });

  test.for<[string, string, JsonObject, JsonObject]>([
    ["destructive", "a range goes", from("203.0.113.0/24", "198.51.100.0/24"), from("203.0.113.0/24")],
    ["destructive", "a range narrows", from("203.0.113.0/24"), from("203.0.113.0/25")],
    ["destructive", "every range goes", from("203.0.113.0/24"), from()],
    [
      "safe",
      "a range widens and another comes first",
      from("203.0.113.128/25"),
      from("192.0.2.0/24", "203.0.113.0/24"),
    ],
    [
      "destructive",
      "its pooler stops",
      { connectionPoolConfig: { enabled: true } },
      { connectionPoolConfig: { enabled: false } },
    ],
    ["safe", "its pooler starts", {}, { connectionPoolConfig: { enabled: true } }],
    ["destructive", "IAM logins end", flags({ "alloydb.iam_authentication": "on" }), flags({ max_connections: "200" })],
    [
      "destructive",
      "auditing ends",
      flags({ "alloydb.enable_pgaudit": "on" }),
      flags({ "alloydb.enable_pgaudit": "off" }),
    ],
    ["disruptive", "IAM logins begin", {}, flags({ "alloydb.iam_authentication": "on" })],
    ["destructive", "its standby goes", {}, { availabilityType: "ZONAL" }],
    ["disruptive", "it gets a standby", { availabilityType: "ZONAL" }, { availabilityType: "REGIONAL" }],
  ])("it is %s when %s", ([impact, , stored, spec]) => {
    expect(effectOf(situationOf(stored, instance("primary", "main", spec)))?.impact ?? "safe").toBe(impact);
  });

  test("a smaller read pool cuts connections", () => {
    expect(effectOf(situationOf({ readPoolConfig: { nodeCount: 3 } }, pool("pool", "main")))?.impact).toBe(
      "disruptive",
    );
  });
});

test.each<[JsonObject, KubeObject, string]>([
  [{}, instance("p", "main", { activationPolicy: "NEVER" }), "would serve no client"],
  [{ activationPolicy: "NEVER" }, instance("p", "main", { activationPolicy: "ALWAYS" }), "nothing"],
  [{}, instance("p", "main", { clientConnectionConfig: { requireConnectors: true } }), "without a connector"],
  [
    { clientConnectionConfig: { sslConfig: { sslMode: "ALLOW_UNENCRYPTED_AND_ENCRYPTED" } } },
    instance("p", "main", { clientConnectionConfig: { sslConfig: { sslMode: "ENCRYPTED_ONLY" } } }),
    "without TLS",
  ],
  [{ subscriptionType: "TRIAL" }, cluster("main", { subscriptionType: "STANDARD" }), "would be billed"],
  [{}, cluster("main", { dataplexConfig: { enabled: false } }), "nothing"],
])("a field beyond Config Connector's is a change, and says what it puts at stake: %#", (stored, manifest, stake) => {
  const situation = situationOf(stored, manifest);
  expect([situation.gaps.length, effectOf(situation)?.stake ?? "nothing"]).toEqual([1, expect.stringContaining(stake)]);
});
