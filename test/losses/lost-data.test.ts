/** Data that is deleted behind holdfast's back is noticed and said, and nothing starts empty unasked. In order. */
import { json } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import { expectRun, listBackups, schedule } from "../support/backup.ts";
import { eventually, planOf, TestProject } from "../support/project.ts";
import { credentialsOf, inPod, numbered, publish, rabbitmq } from "../support/rabbitmq.ts";
import { listen, TestService } from "../support/service.ts";
import { topology } from "../support/topology.ts";

const CLAIM = "persistence-r-server-0";

let project: TestProject;
let service: TestService;
const notifications: string[] = [];

const queues = () => inPod(project, 0, "rabbitmqctl", "list_queues", "--silent", "name");
async function approve(): Promise<void> {
  await service.reaches(project, "Lost", ({ heldPlan }) => expect(heldPlan).toBeDefined());
  // A broker that comes up meanwhile makes it another plan.
  await eventually(async () => {
    const { state, message, heldPlan, running, approval } = await service.detail(project);
    if (heldPlan && !running && approval?.state !== "waiting")
      await service.order(project, `plans/${heldPlan}/approve`);
    expect(state, message).toBe("Converged");
  }, 300);
}

beforeAll(async () => {
  project = await TestProject.create("lost");
  await project.configure({ "holdfast:policy": { apply: "all" } });
  const backups = schedule("defs", { rabbitmq: { name: "r" } });
  await project.write("r", rabbitmq(), topology("Queue", "orders", { name: "orders" }), backups);
  const hook = await listen(project, async (request, response) => {
    notifications.push(((await json(request)) as { text: string }).text);
    response.end();
  });
  service = await TestService.start(project, [], { env: { HOLDFAST_NOTIFY_URL: hook } });
  await service.reaches(project, "Converged");
  await publish(project, "orders", numbered(25), { durable: true });
  await expectRun(project, "defs-cron");
});
afterAll(() => project.dispose());

test("a claim that is deleted with its pod is a loss within a minute, even under the policy all", async () => {
  const { username } = await credentialsOf(project);
  await project.kubectl("delete", `pvc/${CLAIM}`, "pod/r-server-0", "secret/r-default-user", "--wait=false");
  const said = new RegExp(`${CLAIM} (is gone|is being deleted|was replaced).* BackupSchedule \\S+/defs has 1 backup`);
  await eventually(
    async () =>
      expect(await service.detail(project)).toMatchObject({ state: "Lost", message: expect.stringMatching(said) }),
    60,
  );
  await eventually(async () => expect(notifications.at(-1)).toMatch(/: Lost\./));
  expect(await service.metric("holdfast_environment_state", '"Lost"')).toBe(1);
  await service.reaches(project, "Lost", ({ held }) => expect(JSON.stringify(held)).toContain("was replaced"));
  expect(await project.status("RabbitmqCluster r")).toMatchObject({
    state: "Lost",
    summary: expect.stringMatching(said),
  });

  await approve();
  expect([await queues(), (await credentialsOf(project)).username]).toEqual(["orders", username]);
});

test("a restore without a name does not pick the backup of the empty broker", async () => {
  await expectRun(project, "defs-cron");
  const [, before] = await listBackups(project, "defs");
  const unnamed = await project.holdfast("backup restore", ["defs", "--yes"]);
  expect([unnamed.code, unnamed.stdout]).toEqual([2, expect.stringContaining(`empty one after ${before!.name}`)]);
});

test("a broker that restarts is looked at again at once, and an administrator without a Secret is named", async () => {
  const script =
    "rabbitmqctl add_user $0 x && rabbitmqctl set_user_tags $0 administrator && rabbitmqctl delete_queue orders";
  await inPod(project, 0, "sh", "-c", script, "default_user_lost");
  await project.kubectl("delete", "pod", "r-server-0");
  await eventually(async () => expect(await queues()).toBe("orders"), 150);
  await service.reaches(project, "Converged", ({ manifests }) =>
    expect(manifests.map(({ summary }) => summary).join()).toContain("its administrator default_user_lost"),
  );
});

test("a lost index is reported, and the backups in Secrets are still there to restore", async () => {
  const before = (await listBackups(project, "defs")).map(({ name }) => name);
  await project.kubectl("delete", "configmap", "defs-backups");
  await service.reaches(project, "Lost", ({ message }) =>
    expect(message).toMatch(/defs-backups was replaced.* has 2 backup/),
  );
  expect((await listBackups(project, "defs")).map(({ name }) => name)).toEqual(before);
  await approve();
});

test("a namespace that was deleted while nothing watched is not made anew without approval, by any way in", async () => {
  await service.stop();
  await project.kubectl("delete", "statefulset", "r-server");
  await project.kubectl("delete", "namespace", project.name);
  // Its refresh has state forget every object.
  const plain = await project.pulumi("up", "--yes", "--skip-preview");
  expect([plain.code === 0, plain.output]).toEqual([false, expect.stringContaining(`${CLAIM} is gone`)]);

  const outcome = await project.pass("up");
  expect([outcome.code, planOf(outcome, "RabbitmqCluster", "r").lost]).toEqual([2, expect.stringContaining("is gone")]);
  expect([await project.uids("StatefulSet"), await project.uids("Secret")]).toEqual([{}, {}]);
  await project.up("--yes");
  expect(await queues()).toBe("orders");
});
