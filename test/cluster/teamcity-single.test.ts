/** One node from its install to its removal. Each test carries on from the one before. */
import type { V1Pod } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { RECREATE_ANNOTATION } from "../../components/kinds/teamcity/render/names.ts";
import { eventually, planOf, TestProject } from "../support/project.ts";
import {
  askNode,
  BUGFIX,
  claim,
  confirmUpgrade,
  FIRST,
  inNode,
  keepPolling,
  MAJOR,
  node,
  SECRETS,
  teamCity,
  TOKEN,
  zeroDowntime,
} from "../support/teamcity.ts";

const TOLERATION = { key: "builds", operator: "Exists" };
const TOLERANT = { mainNode: node("main", { tolerations: [TOLERATION] }) };
const NAMED = { mainNode: node("main", { tolerations: [TOLERATION], serviceName: "tc" }) };

describe("a TeamCity of one node", () => {
  let project: TestProject;
  const status = () => project.status("TeamCity tc");
  const said = async () => planOf(await project.plan(), "TeamCity", "tc").said;
  const tolerationsOf = async (pod: string) => (await project.get<V1Pod>("Pod", pod)).spec?.tolerations;

  beforeAll(async () => {
    project = await TestProject.create("teamcity");
    await project.write("secrets", ...SECRETS);
  });
  afterAll(() => project.dispose());

  test("T1: the install completes, and says that setup is pending", async () => {
    await project.write("tc", teamCity(FIRST, {}, zeroDowntime()));
    expect(Object.values((await project.up()).health).at(-1)).toMatchObject({
      state: "WaitingForSetup",
      summary: expect.stringContaining(`kubectl port-forward -n ${project.name} pod/main-0 8111`),
    });
    await eventually(async () => expect((await askNode(project, "main", "/mnt/do/setup", "POST")).status).toBe(200));
    await eventually(async () => expect((await fetch(`http://tc.${project.name}.svc:8111/`)).status).toBe(200));
  });

  test("a plan shows the new image beside a token, and not the token where its variable has moved", async () => {
    const env = { STANDIN_START_SECONDS: "3", STANDIN_TAKES_ITS_PLACE: "yes", STANDIN_TOKEN: TOKEN };
    await project.write("tc", teamCity(BUGFIX, { mainNode: node("main", { env }) }, zeroDowntime()));
    const plan = await project.plan();
    expect(planOf(plan, "TeamCity", "tc").changes.flatMap(({ fields }) => fields)).toContainEqual({
      path: "spec.template.spec.containers[0].image",
      from: expect.stringContaining(FIRST),
      to: expect.stringContaining(BUGFIX),
      drift: false,
    });
    expect(JSON.stringify(plan)).not.toContain(TOKEN);
  });

  test("T3: an upgrade stuck on a mistyped image keeps its replica, and resumes with no gap once corrected", async () => {
    await using client = keepPolling(project);
    await project.write("tc", teamCity("2025.07.22", TOLERANT, zeroDowntime()));
    expect((await project.pass("up")).failures).toMatchObject([
      { message: expect.stringContaining("cannot get the image") },
    ]);
    expect(await tolerationsOf("main-update-replica-0")).toContainEqual(TOLERATION);

    await project.write("tc", teamCity(BUGFIX, TOLERANT, zeroDowntime()));
    await project.up();
    expect(await client.expectNoGap()).toEqual([`main ${FIRST}`, `main-update-replica ${FIRST}`, `main ${BUGFIX}`]);
    expect(await tolerationsOf("main-0")).toContainEqual(TOLERATION);
    expect(Object.keys(await project.uids("Pod"))).toEqual(["main-0"]);
  });

  test("T2: a new serviceName, a claim's replacement and a major upgrade without a backup are refused", async () => {
    const dataDirVolumeClaim = claim("data", "/storage", { storageClassName: "fixed" });
    await project.write("tc", teamCity(MAJOR, { ...NAMED, dataDirVolumeClaim }, zeroDowntime()));
    const { code, output } = await project.pulumi("preview");
    expect(code).not.toBe(0);
    expect(output).toContain(RECREATE_ANNOTATION);
    expect(output).toMatch(/\sstacks\/[\w-]+\/tc\.yaml:\d+/);
    expect(output).toContain('Claim data has "standard", and cannot get "fixed"');
    expect(output).toContain(`holdfast.dev/have-backup: "${MAJOR}"`);
  });

  test("a renamed main node or data claim is refused", async () => {
    await project.write(
      "tc",
      teamCity(BUGFIX, { mainNode: node("first"), dataDirVolumeClaim: claim("disk", "/storage") }),
    );
    expect(await said()).toMatch(/The main node is main\. .*\n.*The data is on claim data\./);
  });

  test("a major upgrade does not start when its backup leaves no file", async () => {
    const pods = await project.uids("Pod");
    await inNode(project, "main", "touch", "/storage/fail-backups");
    await project.write("tc", teamCity(MAJOR, TOLERANT, zeroDowntime({ "backup-token": "token" })));
    expect((await project.pass("up")).failures).toMatchObject([{ message: expect.stringContaining("left no file") }]);
    expect(await project.uids("Pod")).toEqual(pods);
    await inNode(project, "main", "rm", "/storage/fail-backups");
  });

  test("T1: a major upgrade backs up, and keeps its replica serving until it is confirmed", async () => {
    await using client = keepPolling(project);
    await inNode(project, "main", "touch", "/storage/system/pluginData/triggers");
    const pass = project.pulumi("up", "--yes", "--skip-preview");
    await eventually(async () => {
      expect((await project.get<V1Pod>("Pod", "main-0")).spec?.containers[0]?.image).toContain(MAJOR);
      expect(await (await askNode(project, "main", "/")).text()).toContain("upgrade");
    });
    expect(await status()).toMatchObject({ state: "WaitingForUpgradeConfirmation" });
    expect(await project.uids("Pod")).toHaveProperty("main-update-replica-0");
    expect(await inNode(project, "main", "ls", "/storage/backup")).toMatch(/^before-2026\.1\.1_\d+_\d+\.zip$/);
    expect(await inNode(project, "main", "sh", "-c", "cat /storage/backup/*")).toContain("pluginData/triggers");

    await confirmUpgrade(project);
    const { code, output } = await pass;
    expect(code, output).toBe(0);
    expect(await client.expectNoGap()).toEqual([`main ${BUGFIX}`, `main-update-replica ${BUGFIX}`, `main ${MAJOR}`]);
    expect(Object.keys(await project.uids("StatefulSet"))).toEqual(["main"]);
  });

  test("going back across a major version is refused", async () => {
    await project.write("tc", teamCity(BUGFIX, TOLERANT, zeroDowntime()));
    expect(await said()).toContain(`${BUGFIX} cannot start on data that ${MAJOR} may have converted`);
  });

  test("T2: with the annotation only the StatefulSet is made again, and then nothing is left to do", async () => {
    const [sets, claims, services] = await Promise.all(
      ["StatefulSet", "PersistentVolumeClaim", "Service"].map((kind) => project.uids(kind)),
    );
    await project.write("tc", teamCity(MAJOR, NAMED, { ...zeroDowntime(), [RECREATE_ANNOTATION]: "true" }));
    await project.up();
    expect(await project.get("StatefulSet", "main")).toMatchObject({ spec: { serviceName: "tc" } });
    expect(await project.uids("StatefulSet")).toEqual({ main: expect.not.stringMatching(sets!.main!) });
    expect([await project.uids("PersistentVolumeClaim"), await project.uids("Service")]).toEqual([claims, services]);
    const { code, output } = await project.pulumi("preview", "--expect-no-changes");
    expect(code, output).toBe(0);
  });

  test("destroy keeps the claim, and the token was never in clear", async () => {
    const claims = await project.uids("PersistentVolumeClaim");
    const destroyed = await project.pass("destroy", "--yes");
    expect(destroyed.code, destroyed.output).toBe(0);
    expect(planOf(destroyed, "TeamCity", "tc").changes).toContainEqual(
      expect.objectContaining({ impact: "destructive", stake: expect.stringContaining(`${project.name}/main`) }),
    );
    expect(await project.uids("StatefulSet")).toEqual({});
    expect(await project.uids("PersistentVolumeClaim")).toEqual(claims);
    expect((await project.storedState()) + project.transcript).not.toContain(TOKEN);
  });
});
