/** The prod example's TeamCity, AlloyDB and schedule, moved to a namespace and a project of the test's own. In order. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { V1Pod } from "@kubernetes/client-node";
import { afterAll, beforeAll, expect, test } from "vitest";
import { valuesOf } from "../../components/core/secrets.ts";
import { manifestsIn } from "../support/alloydb-manifests.ts";
import { Google } from "../support/alloydb.ts";
import { CHECKOUT, options, planOf, TestProject } from "../support/project.ts";

let project: TestProject;
let google: Google;

async function copy(stem: string, edit = (text: string) => text): Promise<void> {
  const text = await readFile(join(CHECKOUT, `stacks/prod/${stem}.yaml`), "utf8");
  await writeFile(
    project.fileOf(stem),
    edit(text.replaceAll("namespace: prod", `namespace: ${project.name}`).replaceAll("holdfast-example", project.name)),
  );
}
const keepingOne = (text: string) => text.replace("keepDaily: 7, keepMonthly: 6", "backupRetention: 1");
const setPassword = (value: string) =>
  project.pulumi("config", "set", "--secret", "--path", "holdfast:secrets.teamcityDatabase", value);
const variable = (name: string) => project.kubectl("exec", "ci-main-0", "--", "sh", "-c", `echo "$${name}"`);

beforeAll(async () => {
  project = await TestProject.create("alloy-joined");
  google = new Google(project.name);
  await copy("teamcity");
  await copy("alloydb", keepingOne);
  await project.pulumi("stack", "init");
  await setPassword("first-Pw-1234");
  project.transcript = "";
});
afterAll(() => project.dispose());

test("one pass gives TeamCity its database's address and login", async () => {
  await project.up();
  const { ipAddress } = (await google.stored("ci/instances/ci-primary"))!;
  expect(await variable("TEAMCITY_DB_URL")).toBe(
    `jdbc:postgresql://${String(ipAddress)}:5432/postgres?sslmode=require`,
  );
  expect(await variable("TEAMCITY_DB_PASSWORD")).toBe((await google.stored("ci/users/teamcity"))?.password);
  await project.expectNothingToDo();
  expect(await project.status("TeamCity ci")).toMatchObject({ state: "Healthy" });
  expect((await project.storedState()) + project.transcript).not.toContain("first-Pw-1234");
});

test("a new password reaches the user and then the server", async () => {
  const before = await project.get<V1Pod>("Pod", "ci-main-0");
  await setPassword("second-Pw-5678");
  await project.up();
  expect(await google.stored("ci/users/teamcity")).toMatchObject({ password: "second-Pw-5678" });
  expect((await project.get("Pod", "ci-main-0")).metadata.uid).not.toBe(before.metadata.uid);
  expect(await variable("TEAMCITY_DB_PASSWORD")).toBe("second-Pw-5678");
  expect(valuesOf(await project.get("Secret", "ci-database")).connectionUrl).toContain("/postgres?");
});

test("new roles leave the password in force, after a rotation and after an adoption, and only a loss of one waits", async () => {
  const users = google.name("ci/users");
  const roles = (...databaseRoles: string[]) => ({ databaseRoles });
  const stored = async () => [await google.stored("ci/users/teamcity"), await google.stored("ci/users/legacy")];
  await google.byHand(
    "POST",
    users,
    { userId: "legacy" },
    { userType: "ALLOYDB_BUILT_IN", password: "its-own", ...roles("a") },
  );
  await project.write(
    "legacy",
    manifestsIn(project.name).user("legacy", "ci", roles("a", "b"), options({ adopt: "true" })),
  );
  await copy("alloydb", (text) => keepingOne(text).replace("[alloydbsuperuser]", "[alloydbsuperuser, pg_monitor]"));
  await project.up();
  expect((await google.writes()).toSorted()).toEqual([
    "PATCH ci/users/legacy databaseRoles",
    "PATCH ci/users/teamcity databaseRoles",
  ]);

  await google.byHand("PATCH", `${users}/teamcity`, { updateMask: "databaseRoles" }, roles("pg_monitor"));
  await project.write("legacy", manifestsIn(project.name).user("legacy", "ci", roles("b")));
  const held = await project.pass("up");
  expect(held.code, held.output).toBe(2);
  expect(planOf(held, "AlloyDBUser", "legacy").changes).toMatchObject([
    { impact: "destructive", subject: "revoke a", stake: "would take a from user legacy of cluster ci" },
  ]);
  await project.up("--yes");
  expect(await stored()).toMatchObject([
    { password: "second-Pw-5678", ...roles("alloydbsuperuser", "pg_monitor") },
    { password: "its-own", ...roles("b") },
  ]);
  await project.expectNothingToDo();
});

test("pointing the server at another database needs approval", async () => {
  await copy("teamcity", (text) =>
    text.replace("    holdfast.dev/database-user", "    holdfast.dev/database-name: other\n$&"),
  );
  expect(planOf(await project.plan(), "TeamCity", "ci").impact).toBe("destructive");
  await copy("teamcity");
});

test("the schedule prunes only its own backups, and one is restored into a new cluster", async () => {
  const backups = google.name("").replace("clusters/", "backups");
  await google.byHand("POST", backups, { backupId: "by-hand" }, { clusterName: google.name("ci"), type: "ON_DEMAND" });
  for (const _run of [1, 2])
    expect((await project.holdfast("backup run", ["database"])).code, project.transcript).toBe(0);
  const [first, second, pruned] = await google.writes();
  expect([first, second]).toEqual([
    expect.stringMatching(/^POST backups ci-database-/),
    expect.stringMatching(/^POST backups ci-database-/),
  ]);
  expect(pruned).toBe(first!.replace("POST backups ", "DELETE backups/"));
  const kept = second!.split(" ")[2];
  expect((await google.api.list(backups.replace("/backups", ""), "backups")).map(({ name }) => name)).toEqual([
    `${backups}/by-hand`,
    `${backups}/${kept}`,
  ]);

  expect((await project.holdfast("backup restore", ["database", "--into", "ci", "--yes"])).output).toContain(
    "a restore overwrites nothing",
  );
  const { code, output } = await project.holdfast("backup restore", ["database", "--into", "again", "--yes"]);
  expect(code, output).toBe(0);
  expect(await google.writes()).toEqual(["POST clusters:restore"]);
  expect(await google.stored("again")).toMatchObject({
    state: "READY",
    backupSource: { backupName: `${backups}/${kept}` },
  });
});

test("Google's refusal to delete a backup that others build on does not fail the run", async () => {
  await google.set({ chained: true });
  const { code, output } = await project.holdfast("backup run", ["database"]);
  expect([code, output]).toEqual([0, expect.stringMatching(/kept ci-database-\S+ for now: .*other backups depend/)]);
});

test("a database that was deleted is reported with its backups, and is not made again unasked", async () => {
  await google.byHand("DELETE", google.name("ci"), { force: "true" });
  const outcome = await project.pass("up");
  expect(planOf(outcome, "AlloyDBCluster", "ci").notes.join(" ")).toMatch(/clusters\/ci is gone\..* has 2 backup/);
  expect([outcome.applied, await google.writes()]).toEqual([[], []]);
});

test("the fields beyond Config Connector's reach Google, when a cluster is made and when it is changed", async () => {
  const own = await TestProject.create("alloy-fields");
  project.cleanUps.push(() => own.dispose());
  const [{ cluster, instance }, theirs] = [manifestsIn(own.name), new Google(own.name)];
  async function apply(ofCluster: Record<string, unknown>, ofInstance: Record<string, unknown>): Promise<void> {
    await own.write("all", cluster("main", ofCluster), instance("p", "main", ofInstance));
    await own.up("--yes");
    expect([await theirs.stored("main"), await theirs.stored("main/instances/p")]).toMatchObject([
      ofCluster,
      ofInstance,
    ]);
  }
  await apply(
    { subscriptionType: "TRIAL", dataplexConfig: { enabled: false } },
    { clientConnectionConfig: { requireConnectors: true } },
  );
  await apply(
    { subscriptionType: "STANDARD", dataplexConfig: { enabled: true } },
    {
      activationPolicy: "NEVER",
      clientConnectionConfig: { sslConfig: { sslMode: "ALLOW_UNENCRYPTED_AND_ENCRYPTED" } },
    },
  );
  await own.expectNothingToDo();
});
