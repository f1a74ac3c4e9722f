import { expect, onTestFinished, test } from "vitest";
import { RECREATE_ANNOTATION } from "../../components/kinds/teamcity/render/names.ts";
import { killAfterEachStep } from "../support/kill.ts";
import { TestProject } from "../support/project.ts";
import {
  confirmUpgrade,
  FIRST,
  keepPolling,
  MAJOR,
  node,
  SECRETS,
  SKIP_SETUP,
  teamCity,
  zeroDowntime,
} from "../support/teamcity.ts";

test("a major upgrade that recreates the StatefulSet, killed after each write, has no gap and leaves nothing behind", async () => {
  const project = await TestProject.create("tc-kills");
  onTestFinished(() => project.dispose());
  const spec = { startupPropertiesConfig: SKIP_SETUP };
  await project.write("tc", ...SECRETS, teamCity(FIRST, spec, zeroDowntime()));
  await project.up();

  await using client = keepPolling(project);
  const annotations = { ...zeroDowntime({ "backup-token": "token" }), [RECREATE_ANNOTATION]: "true" };
  await project.write(
    "tc",
    ...SECRETS,
    teamCity(MAJOR, { ...spec, mainNode: node("main", { serviceName: "tc" }) }, annotations),
  );
  // The backup's file name has the time in it, so it would be a new write in every pass.
  const only = /started|another node|StatefulSet|takes requests|removed/;
  const between = async (write: string) => void (write.startsWith("deleted") && confirmUpgrade(project));
  expect(await killAfterEachStep(project, { only, between })).toEqual([
    "started a backup",
    "started the read-only node main-update-replica",
    "another node takes requests",
    "deleted StatefulSet main",
    "main takes requests",
    "removed the read-only node main-update-replica",
  ]);

  expect(await client.expectNoGap()).toEqual([`main ${FIRST}`, `main-update-replica ${FIRST}`, `main ${MAJOR}`]);
  expect(Object.keys(await project.uids("Pod"))).toEqual(["main-0"]);
  expect(Object.keys(await project.uids("StatefulSet"))).toEqual(["main"]);
  expect((await project.get("PersistentVolumeClaim", "data")).metadata.annotations).not.toHaveProperty([
    "memory.holdfast.dev/backup",
  ]);
  await project.expectNothingToDo();
});
