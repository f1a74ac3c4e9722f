/** One cluster through its life. The tests run in order. "Fault" numbers the known faults of Config Connector's controller. */
import { afterAll, beforeAll, expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { Google } from "../support/alloydb.ts";
import { options, planOf, TestProject } from "../support/project.ts";

const PASSWORDS = ["initial-Pw-4711", "app-Pw-0815", "app-Pw-rotated"] as const;

let project: TestProject;
let google: Google;
let make: ReturnType<typeof manifestsIn>;
let restored: Record<string, unknown>;

beforeAll(async () => {
  project = await TestProject.create("alloy");
  google = new Google(project.name);
  make = manifestsIn(project.name);
  const clusters = google.name("").slice(0, -1);
  await google.byHand(
    "POST",
    clusters,
    { clusterId: "old" },
    { networkConfig: { network: `projects/${project.name}/global/networks/default` } },
  );
  await google.byHand("POST", google.name("old/instances"), { instanceId: "old" }, { instanceType: "PRIMARY" });
  const backups = clusters.replace(/clusters$/, "backups");
  await google.byHand("POST", backups, { backupId: "last" }, { clusterName: google.name("old"), type: "ON_DEMAND" });
  restored = { restoreBackupSource: { backupNameRef: { external: `${backups}/last` } } };
});
afterAll(() => project.dispose());

const key = (name: string) => ({
  encryptionConfig: { kmsKeyNameRef: { external: `projects/p/locations/europe-west1/keyRings/r/cryptoKeys/${name}` } },
});
const main = (spec = {}, metadata = {}) =>
  make.cluster(
    "main",
    { displayName: "Main", initialUser: { password: { value: PASSWORDS[0] } }, ...key("one"), ...restored, ...spec },
    metadata,
  );
const primary = (spec = {}, metadata = {}) =>
  make.instance(
    "primary",
    "main",
    {
      availabilityType: "ZONAL",
      gceZone: "europe-west1-d",
      displayName: "Primary",
      machineConfig: { cpuCount: 2, machineType: "n2-highmem-2" },
      annotations: {},
      networkConfig: { enablePublicIp: false, authorizedExternalNetworks: [] },
      ...spec,
    },
    metadata,
  );
const pool = (metadata = {}) => make.pool("pool", "main", { availabilityType: "REGIONAL" }, metadata);
const app = (spec = {}) =>
  make.user("app", "main", {
    databaseRoles: ["b", "a"],
    password: { valueFrom: { secretKeyRef: { name: "app", key: "password" } } },
    ...spec,
  });
const secret = (password: string): KubeObject => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "app" },
  stringData: { password },
});
const bigger = { machineConfig: { cpuCount: 4 } };

test("A1, faults 5 and 8: manifests in any order are made in the right one, and a second pass sends no write", async () => {
  await project.write("a-user", app());
  await project.write("b-pool", pool());
  await project.write("c-primary", primary());
  await project.write("d-main", main({}, { labels: { "app.kubernetes.io/name": "Shop" } }));
  await project.write("e-secret", secret(PASSWORDS[1]));
  await google.set({ throttled: 2 });
  await project.up();
  expect(await google.writes()).toEqual([
    "POST clusters:restore main",
    "POST main/instances primary",
    "POST main/instances pool",
    "POST main/users app",
  ]);
  expect(await google.stored("main")).toMatchObject({ displayName: "Main", initialUser: { password: PASSWORDS[0] } });
  expect(await google.stored("main/instances/primary")).toMatchObject({ gceZone: "europe-west1-d" });

  const again = await project.up();
  expect(again.applied).toEqual([]);
  expect((await project.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes")).code, project.transcript).toBe(
    0,
  );
  expect(await google.writes()).toEqual([]);
});

test("fault 9: status gives the name, the state and the address when nothing changed", async () => {
  const { ipAddress } = (await google.stored("main/instances/primary"))!;
  expect(await project.status("AlloyDBInstance primary")).toMatchObject({
    state: "Healthy",
    details: { externalRef: google.name("main/instances/primary"), state: "READY", ipAddress },
  });
});

test("A2, faults 2 and 3: each edit writes its own field alone, and a change of the Secret changes the password", async () => {
  const { uid } = (await google.stored("main/instances/primary"))!;
  await project.write("c-primary", primary(bigger));
  await project.write("b-pool", pool({ labels: { team: "shop" } }));
  await project.write("d-main", main({ displayName: "Renamed" }));
  await project.write("e-secret", secret(PASSWORDS[2]));
  const outcome = await project.up();
  expect(planOf(outcome, "AlloyDBInstance", "primary").impact).toBe("disruptive");
  expect(await google.writes()).toEqual([
    "PATCH main displayName",
    "PATCH main/instances/primary machineConfig",
    "PATCH main/instances/pool labels",
    "PATCH main/users/app password",
  ]);
  expect(await google.stored("main/instances/primary")).toMatchObject({
    uid,
    machineConfig: { cpuCount: 4, machineType: "n2-highmem-4" },
  });
  expect(await google.stored("main/users/app")).toMatchObject({ password: PASSWORDS[2], databaseRoles: ["a", "b"] });
});

test("A2, fault 11: whatever would replace something is refused with its field and both values, under plain pulumi too", async () => {
  await project.write(
    "d-main",
    main({ displayName: "Renamed", ...key("two"), restoreBackupSource: undefined, databaseVersion: "POSTGRES_17" }),
  );
  await project.write("c-primary", primary({ ...bigger, resourceID: "other" }));
  await project.write("a-user", app({ userType: "ALLOYDB_IAM_USER", password: undefined }));
  const outcome = await project.pass("up", "--yes");
  expect(outcome.code).toBe(1);
  const refusals = (kind: string, name: string) =>
    planOf(outcome, kind, name).problems.map(({ field, message }) => `${field.join(".")}: ${message}`);
  expect(refusals("AlloyDBCluster", "main")).toEqual([
    expect.stringMatching(/^spec.encryptionConfig.kmsKeyNameRef: .*\/one" to ".*\/two" would replace the cluster/),
    expect.stringMatching(/^spec.restoreBackupSource: .*backups\/last"} to unset would replace/),
    expect.stringMatching(/^spec.databaseVersion: Going from POSTGRES_16 to POSTGRES_17 is a major upgrade/),
  ]);
  expect(refusals("AlloyDBInstance", "primary")).toEqual([
    expect.stringContaining('spec.resourceID: Changing this from "primary" to "other"'),
  ]);
  expect(refusals("AlloyDBUser", "app")).toEqual([
    expect.stringContaining('from "ALLOYDB_BUILT_IN" to "ALLOYDB_IAM_USER"'),
  ]);
  expect((await project.pulumi("up", "--yes", "--skip-preview")).output).toContain("Refused, and nothing was changed");
  expect(await google.writes()).toEqual([]);
  await project.write("c-primary", primary(bigger));
  await project.write("a-user", app());
});

test("an upgrade that is asked for waits for approval, with the repair of its instance, which leaves unset fields alone", async () => {
  await project.write(
    "d-main",
    main({ displayName: "Renamed", databaseVersion: "POSTGRES_17" }, options({ "allow-version": "POSTGRES_17" })),
  );
  const byHand = {
    machineConfig: { cpuCount: 8 },
    connectionPoolConfig: { enabled: true },
    labels: { foreign: "yes" },
  };
  await google.byHand(
    "PATCH",
    google.name("main/instances/primary"),
    { updateMask: Object.keys(byHand).join() },
    byHand,
  );
  const held = await project.pass("up");
  expect(held.code, held.output).toBe(2);
  expect(planOf(held, "AlloyDBCluster", "main").impact).toBe("destructive");
  expect(planOf(held, "AlloyDBInstance", "primary").changes).toMatchObject([
    { fields: [{ path: "machineConfig.cpuCount", from: 8, to: 4, drift: true }] },
  ]);
  expect(await google.writes()).toEqual([]);

  await project.up("--yes");
  expect(await google.writes()).toEqual(["PATCH main:upgrade", "PATCH main/instances/primary machineConfig"]);
  expect(await google.stored("main/instances/primary")).toMatchObject({ ...byHand, ...bigger });
});

test("a password that Google refuses is sent again, and a 403 is not taken for absence", async () => {
  await project.write("e-secret", secret(PASSWORDS[1]));
  await google.set({ refused: 1 });
  expect((await project.pass("up")).failures).toMatchObject([{ message: expect.stringContaining("MAINTENANCE") }]);
  await google.set({ forbidden: true });
  expect((await project.holdfast("up")).code).toBe(1);
  await google.set({ forbidden: false });
  await project.up();
  expect(await google.writes()).toEqual(["PATCH main/users/app password 400", "PATCH main/users/app password"]);
});

test("a pause changes nothing, whatever the manifest says", async () => {
  await project.write(
    "b-pool",
    make.pool(
      "pool",
      "main",
      { resourceID: "elsewhere", readPoolConfig: { nodeCount: 5 } },
      options({ paused: "true" }),
    ),
  );
  const { code, output } = await project.pulumi("up", "--yes", "--skip-preview", "--expect-no-changes");
  expect(code, output).toBe(0);
  expect(await google.writes()).toEqual([]);
});

test("removing a manifest keeps the database, the same manifest takes it back, and deletion is by name", async () => {
  await project.remove("a-user");
  await project.write("b-pool", pool({ labels: { team: "shop" }, ...options({ "delete-data": "pool" }) }));
  const removed = await project.up("--yes");
  expect(planOf(removed, "AlloyDBUser", "app").changes).toContainEqual(expect.objectContaining({ action: "abandon" }));
  expect(await google.writes()).toEqual([]);

  await project.write("a-user", app());
  await project.remove("b-pool");
  const outcome = await project.up("--yes");
  expect(planOf(outcome, "AlloyDBInstance", "pool").impact).toBe("destructive");
  expect(await google.writes()).toEqual(["PATCH main/users/app password", "DELETE main/instances/pool"]);
});

test("destroy leaves everything running, and no password or token was ever in clear", async () => {
  expect((await project.pass("destroy", "--yes")).code).toBe(0);
  expect(await google.writes()).toEqual([]);
  const written = (await project.storedState()) + project.transcript;
  expect(written).toContain(google.name("main/users/app"));
  for (const each of [...PASSWORDS, process.env.GOOGLE_OAUTH_ACCESS_TOKEN!]) {
    expect(written).not.toContain(each);
    expect(written).not.toContain(btoa(each));
  }
});
