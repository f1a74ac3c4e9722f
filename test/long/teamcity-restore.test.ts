/** A backup of the TeamCity stand-in, and its restore. */
import { expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { expectRun, listBackups, onClaim, schedule } from "../support/backup.ts";
import { eventually, TestProject } from "../support/project.ts";
import { claim, FIRST, inNode, node, SECRETS, SKIP_SETUP, teamCity } from "../support/teamcity.ts";

test("TeamCity's backup needs only its name, leaves its volume, and is restored into a new claim that it then runs on", async ({
  onTestFinished,
}) => {
  const project = await TestProject.create("tc-restore");
  onTestFinished(() => project.dispose());
  const login = { "connectionProperties.user": "tc", "connectionProperties.password": "a\\b $(c) 'd'" };
  const empty: KubeObject = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "empty" },
    stringData: { connectionUrl: "jdbc:other", ...login },
  };
  await project.write("secrets", ...SECRETS, empty);
  await project.write(
    "tc",
    teamCity(FIRST, {
      startupPropertiesConfig: SKIP_SETUP,
      mainNode: node("main", { env: { TEAMCITY_ENCRYPTION_KEYS: "the-key" } }),
    }),
    schedule("ci", { teamCity: { name: "tc" } }, 1),
  );
  await project.up();
  await eventually(async () => expect((await fetch(`http://tc.${project.name}.svc:8111/`)).status).toBe(200));

  await inNode(project, "main", "sh", "-c", "echo projects >/storage/config/main-config.xml");
  const besides = "printf the-key >config/encrypted-with; mkdir system/artifacts; echo built >system/artifacts/app";
  await inNode(project, "main", "sh", "-ec", `cd /storage; ${besides}`);
  await expectRun(project, "ci-cron");
  // As a secondary node that shares the log does when it starts.
  const another = "echo 'Super user authentication token: 42' >>/storage/logs/teamcity-server.log";
  await inNode(project, "main", "sh", "-c", another);
  await expectRun(project, "ci-cron");
  await inNode(project, "main", "touch", "/storage/fail-backups");
  expect(await expectRun(project, "ci-cron", "Failed")).toContain("left no file");
  const [, good, ...more] = await listBackups(project, "ci");
  expect([
    more,
    await onClaim(project, "ci-backups", "ls /v"),
    await inNode(project, "main", "ls", "/storage/backup"),
  ]).toEqual([[], `${good?.name}.zip`, ""]);

  const restore = (...flags: string[]) =>
    project.holdfast("backup restore", ["ci", "--yes", "--into", "restored", ...flags]);
  expect((await restore()).output).toContain("name its Secret with --database");
  expect((await restore("--database", "database")).output).toContain("names the database that the server uses");
  const restored = await restore("--database", "empty");
  expect(restored.code, restored.output).toBe(0);

  await project.remove("tc");
  await project.up("--yes");
  await project.write(
    "tc",
    teamCity(FIRST, { dataDirVolumeClaim: claim("restored", "/storage"), databaseSecret: { secret: "empty" } }),
  );
  const adopted = await project.pass("adopt", "--yes");
  expect(adopted.code, adopted.output).toBe(0);
  expect(await inNode(project, "main", "cat", "/storage/system/artifacts/app")).toBe("built");
  expect(
    (
      await inNode(project, "main", "cat", "/storage/config/main-config.xml", "/storage/config/database.properties")
    ).split("\n"),
  ).toEqual([
    "projects",
    "connectionProperties.user=tc",
    "connectionProperties.password=a\\\\b $(c) 'd'",
    "connectionUrl=jdbc:other",
  ]);
});
