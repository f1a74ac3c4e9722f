/** Every procedure, killed after each of its writes in turn. */
import { afterEach, beforeEach, expect, test } from "vitest";
import { type Claim, sizeOf } from "../../components/kubernetes/workloads/claims.ts";
import { killAfterEachStep, type Sweep } from "../support/kill.ts";
import { removeOperator } from "../support/operator.ts";
import { options, TestProject } from "../support/project.ts";
import { runAsOperator } from "../support/rabbitmq-operator.ts";
import { drain, jsonInPod, membersOf, NEWER, numbered, OLDER, publish, rabbitmq } from "../support/rabbitmq.ts";

let project: TestProject;
beforeEach(async () => void (project = await TestProject.create("kills")));
afterEach(() => project.dispose());

async function sweep(how?: Sweep): Promise<string> {
  const writes = await killAfterEachStep(project, how);
  console.info(`Killed after each of ${writes.length} writes:\n  ${writes.join("\n  ")}`);
  return writes.join("\n");
}

test("install, upgrade with a plugin, and scale to zero and back", async () => {
  await project.write("r", rabbitmq({ image: OLDER }));
  expect(await sweep()).toContain("enabled all feature flags");
  await publish(project, "orders", numbered(10));

  const upgraded = { image: NEWER, rabbitmq: { additionalPlugins: ["rabbitmq_shovel"] } };
  await project.write("r", rabbitmq(upgraded));
  expect(await sweep()).toContain("exported the definitions");
  await project.write("r", rabbitmq({ ...upgraded, rabbitmq: {} }));
  expect(await sweep()).toContain("set the plugins");

  await project.write("r", rabbitmq({ replicas: 0 }));
  expect(await sweep()).toContain("stop without waiting");
  await project.write("r", rabbitmq());
  await project.up();
  expect(await drain(project, "orders")).toEqual(numbered(10));
  await project.expectNothingToDo();
});

test("scale-out with growth, a roll with its rebalance, and scale-down", { timeout: 1_800_000 }, async () => {
  await project.write("r", rabbitmq({ replicas: 3 }));
  await project.up();
  await publish(project, "orders", numbered(100));

  const config = { rabbitmq: { additionalConfig: "heartbeat = 30" } };
  await project.write("r", rabbitmq({ replicas: 4, ...config }, options({ "grow-queues": "true" })));
  expect(await sweep()).toMatch(/grew 1 queue.*rebalanced/s);
  await publish(project, "far", numbered(10), undefined, { ordinal: 3 });

  await project.write("r", rabbitmq({ replicas: 3, ...config }, options({ "allow-scale-down": "true" })));
  expect(await sweep()).toMatch(/took r-server-3 out.*forgot r-server-3.*deleted claim/s);
  const { disk_nodes: members } = await jsonInPod<{ disk_nodes: string[] }>(
    project,
    0,
    "rabbitmqctl",
    "cluster_status",
  );
  expect(members).toHaveLength(3);
  expect(await membersOf(project, "far")).toHaveLength(3);
  expect((await project.list("PersistentVolumeClaim")).map((claim) => sizeOf(claim as Claim))).toEqual([
    "1Gi",
    "1Gi",
    "1Gi",
  ]);
  expect(await drain(project, "orders")).toEqual(numbered(100));
  expect(await drain(project, "far")).toEqual(numbered(10));
  await project.expectNothingToDo();
});

test("adoption from an operator that tied the claims to its resource", async () => {
  await runAsOperator(project, rabbitmq(), { older: true });
  const identity = async () => [
    await project.uids("Pod"),
    await project.uids("PersistentVolumeClaim"),
    await project.uids("Secret"),
  ];
  const before = await identity();
  await project.write("r", rabbitmq());
  expect(await sweep({ command: "adopt" })).toMatch(/removed StatefulSet.*detached PersistentVolumeClaim/s);
  await removeOperator(project, rabbitmq());
  expect(await identity()).toEqual(before);
  await project.expectNothingToDo();
});
