/** One three-node cluster in trouble. Each test carries on from the one before. */
import type { V1Pod } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { isReady } from "../../components/kubernetes/workloads/pods.ts";
import { eventually, options, planOf, TestProject } from "../support/project.ts";
import { drain, inPod, numbered, OLDER, publish, rabbitmq } from "../support/rabbitmq.ts";

// Claims of this class cannot grow. On 4.2, with Khepri, a first pod that has lost its disk finds its way back.
const BASE = { replicas: 3, image: OLDER, persistence: { storageClassName: "fixed" }, skipPostDeploySteps: true };
const CONFIGURED = { ...BASE, rabbitmq: { additionalConfig: "heartbeat = 30" } };

describe("a cluster in trouble", () => {
  let project: TestProject;
  const node = (ordinal: number) => `rabbit@r-server-${ordinal}.r-nodes.${project.name}`;
  const status = () => project.status("RabbitmqCluster r");

  beforeAll(async () => {
    project = await TestProject.create("trouble");
    await project.write("r", rabbitmq(BASE));
    await project.up();
    await publish(project, "orders", numbered(10));
  });
  afterAll(() => project.dispose());

  test("R5: growing claims whose class cannot expand is refused, under plain pulumi too", async () => {
    const sets = await project.uids("StatefulSet");
    await project.write("r", rabbitmq({ ...BASE, persistence: { storageClassName: "fixed", storage: "2Gi" } }));
    const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
    expect(code).not.toBe(0);
    expect(output).toContain("its StorageClass fixed does not allow expansion");
    expect(await project.uids("StatefulSet")).toEqual(sets);
  });

  test("R1: a node that could never be scheduled is dropped without asking", async () => {
    const volume = {
      storageClassName: "none-such",
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: "1Gi" } },
    };
    await project.cluster.create({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: { name: "persistence-r-server-3", namespace: project.name },
      spec: volume,
    });
    await project.write("r", rabbitmq({ ...BASE, replicas: 4 }, options({ timeout: "8s" })));
    const grown = await project.pass("up");
    expect(planOf(grown, "RabbitmqCluster", "r").said).toContain("grow them onto every node");
    expect(grown.failures).toMatchObject([{ message: expect.stringContaining("pod r-server-3 cannot be scheduled") }]);

    await project.write("r", rabbitmq(BASE));
    await project.up();
    expect(Object.keys(await project.uids("Pod"))).toHaveLength(3);
  });

  test("an alarm makes it unhealthy, but is not drift", async () => {
    await inPod(project, 1, "rabbitmqctl", "set_vm_memory_high_watermark", "0.0001");
    expect(await status()).toMatchObject({
      state: "Unhealthy",
      summary: "publishers are blocked: memory alarm on r-server-1",
    });
    await project.expectNothingToDo();
    await inPod(project, 1, "rabbitmqctl", "set_vm_memory_high_watermark", "0.6");
  });

  test("R4: a roll that a queue holds names the pod and the queue, forces nothing, and finishes later", async () => {
    const pods = await project.uids("Pod");
    await inPod(project, 0, "rabbitmq-queues", "delete_member", "orders", node(0));
    await project.write("r", rabbitmq(CONFIGURED, options({ timeout: "25s" })));
    const held = "pod r-server-2 cannot stop, since queue 'orders' in vhost '/' would lose quorum";
    expect((await project.pass("up")).failures).toMatchObject([{ message: expect.stringContaining(held) }]);
    expect(await status()).toMatchObject({
      state: "Progressing",
      summary: held,
      details: { quorumStatus: "quorum-critical: r-server-1, r-server-2" },
    });
    expect(await project.uids("Pod")).toEqual(pods);

    await inPod(project, 0, "rabbitmq-queues", "add_member", "orders", node(0));
    await project.write("r", rabbitmq(CONFIGURED));
    await project.up();
    for (const uid of Object.values(await project.uids("Pod"))) expect(Object.values(pods)).not.toContain(uid);
  });

  test("scales to zero, refuses to come back with fewer nodes, and comes back with its messages", async () => {
    await project.write("r", rabbitmq({ ...CONFIGURED, replicas: 0 }));
    expect(Object.values((await project.up()).health).at(-1)?.summary).toBe("scaled to zero");
    expect(await project.uids("Pod")).toEqual({});
    await project.write("r", rabbitmq({ ...CONFIGURED, replicas: 1 }));
    expect(planOf(await project.plan(), "RabbitmqCluster", "r").said).toContain("had 3 nodes when it was stopped");
    await project.write("r", rabbitmq(CONFIGURED));
    await project.up();
    expect(await drain(project, "orders")).toEqual(numbered(10));
  });

  test("R8: a first pod that lost its disk is reported as a second cluster, and nothing restarts", async () => {
    await project.kubectl("delete", "pvc/persistence-r-server-0", "pod/r-server-0");
    await eventually(async () => expect(isReady(await project.get<V1Pod>("Pod", "r-server-0"))).toBe(true), 240);
    const split = "the nodes have formed 2 separate clusters: [r-server-0] and [r-server-1, r-server-2]";
    expect(await status()).toMatchObject({
      state: "Lost",
      summary: expect.stringContaining("persistence-r-server-0"),
      conditions: expect.arrayContaining([expect.objectContaining({ type: "SingleCluster", message: split })]),
    });

    const pods = await project.uids("Pod");
    await project.write(
      "r",
      rabbitmq({ ...BASE, skipPostDeploySteps: false, rabbitmq: { additionalConfig: "heartbeat = 45" } }),
    );
    const outcome = await project.pass("up");
    expect(planOf(outcome, "RabbitmqCluster", "r")).toMatchObject({
      state: "refused",
      said: expect.stringContaining(split),
    });
    expect(await project.uids("Pod")).toEqual(pods);
  });
});
