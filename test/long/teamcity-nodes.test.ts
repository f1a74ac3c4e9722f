/** Three nodes that the operator runs, taken over and upgraded. Each test carries on from the one before. */
import { readFile } from "node:fs/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { removeOperator } from "../support/operator.ts";
import { eventually, options, planOf, TestProject } from "../support/project.ts";
import {
  askNode,
  BUGFIX,
  claim,
  confirmUpgrade,
  FIRST,
  keepPolling,
  MAJOR,
  node,
  runAsOperator,
  SKIP_SETUP,
  teamCity,
  zeroDowntime,
} from "../support/teamcity.ts";

const SUPER_USER_TOKEN = "a-super-users-token";
const SECOND = node("second", { responsibilities: ["CAN_PROCESS_BUILD_MESSAGES", "CAN_PROCESS_BUILD_TRIGGERS"] });
const SPEC = {
  mainNode: node("main", { responsibilities: ["MAIN_NODE", "CAN_PROCESS_USER_DATA_MODIFICATION_REQUESTS"] }),
  secondaryNodes: [SECOND, node("third", { responsibilities: ["CAN_CHECK_FOR_CHANGES"] })],
  persistentVolumeClaims: [claim("artifacts", "/artifacts")],
  startupPropertiesConfig: { ...SKIP_SETUP, "teamcity.superUser.token": SUPER_USER_TOKEN },
};

describe("a TeamCity of three nodes", () => {
  let project: TestProject;
  let file: string;
  const identity = async () => [await project.uids("Pod"), await project.uids("PersistentVolumeClaim")];
  const versions = async () =>
    (await project.list<V1Pod>("Pod")).map(({ spec }) => spec?.containers[0]?.image?.split(":")[1]);

  beforeAll(async () => {
    project = await TestProject.create("nodes");
    await runAsOperator(project, teamCity(FIRST, SPEC));
  });
  afterAll(() => project.dispose());

  test("is exported, and not adopted in the middle of the operator's upgrade", async () => {
    const { stdout } = await project.holdfast("export", [
      "--namespace",
      project.name,
      "--out",
      `stacks/${project.name}`,
    ]);
    expect(parse(await readFile(stdout, "utf8"))).toEqual({
      ...teamCity(FIRST, SPEC),
      metadata: { name: "tc", namespace: project.name },
    });
    file = `${project.name}/teamcity-tc`;

    await project.kubectl("create", "configmap", "update-checkpoint-tc");
    expect(planOf(await project.pass("adopt", "--yes"), "TeamCity", "tc").said).toContain(
      "in the middle of an upgrade",
    );
    await project.kubectl("delete", "configmap", "update-checkpoint-tc");
  });

  test("is adopted with the same pods and claims, and outlives the CRD", async () => {
    const before = await identity();
    const adopted = await project.pass("adopt", "--yes");
    expect(adopted.code, adopted.output).toBe(0);
    await removeOperator(project, teamCity(FIRST));
    expect(await identity()).toEqual(before);
    expect(await (await fetch(`http://third-0.${project.name}.svc/`)).json()).toMatchObject({ nodeId: "third" });
    await project.expectNothingToDo();
  });

  test("upgrades main first and then one secondary at a time, with no gap", async () => {
    await using client = keepPolling(project);
    await project.write(file, teamCity(BUGFIX, SPEC, zeroDowntime()));
    const { output } = await project.up();
    expect(output).toMatch(/main takes requests.*StatefulSet \S+second.*second takes requests.*StatefulSet \S+third/s);
    const upgraded = (await client.expectNoGap()).filter((answer) => answer.endsWith(BUGFIX));
    expect(upgraded.slice(0, 2)).toEqual([`main ${BUGFIX}`, `second ${BUGFIX}`]);
    expect(await versions()).toEqual([BUGFIX, BUGFIX, BUGFIX]);
  });

  test("T1: with the operator's probes, a main node that is ready but awaits confirmation holds the secondaries", async () => {
    await project.write(file, teamCity(MAJOR, SPEC, options({ timeout: "20s" }).annotations));
    const { failures, output } = await project.pass("up");
    expect(output).toContain("checked the backup");
    expect(failures).toMatchObject([{ message: expect.stringContaining("awaits confirmation") }]);
    await project.kubectl("wait", "--for=condition=Ready", "pod/main-0");
    expect((await askNode(project, "main", "/healthCheck/ready")).status).toBe(503);
    expect(await versions()).toEqual([MAJOR, BUGFIX, BUGFIX]);
  });

  test("once confirmed it carries on; a removed node goes, and a removed claim stays", async () => {
    await confirmUpgrade(project);
    const claims = await project.uids("PersistentVolumeClaim");
    await project.write(file, teamCity(MAJOR, { ...SPEC, secondaryNodes: [SECOND], persistentVolumeClaims: [] }));
    await project.up("--yes");
    await eventually(async () => expect(await versions()).toEqual([MAJOR, MAJOR]));
    expect(await project.uids("PersistentVolumeClaim")).toEqual(claims);
    expect((await project.storedState()) + project.transcript).not.toContain(SUPER_USER_TOKEN);
  });
});
