/** One cluster as it grows, with a client publishing throughout. Each test carries on from the one before. */
import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Claim, sizeOf } from "../../components/kubernetes/workloads/claims.ts";
import { eventually, options, planOf, TestProject } from "../support/project.ts";
import {
  credentialsOf,
  keepPublishing,
  membersOf,
  numbered,
  openChannel,
  publish,
  rabbitmq,
} from "../support/rabbitmq.ts";

const podsUpTo = (count: number) => numbered(count).map((ordinal) => `r-server-${ordinal}`);

describe("a growing cluster", () => {
  let project: TestProject;
  let publisher: ReturnType<typeof keepPublishing>;

  beforeAll(async () => {
    project = await TestProject.create("growth");
    await project.write("r", rabbitmq({ replicas: 3 }));
    await project.up();
    await publish(project, "hundred", numbered(100));
    publisher = keepPublishing(project, "orders");
  });
  afterAll(async () => {
    await publisher?.stop();
    await project.dispose();
  });

  test("grows its volumes and rotates its password, with no pod restarted", async () => {
    const [pods, old] = [await project.uids("Pod"), await credentialsOf(project)];
    await project.write(
      "r",
      rabbitmq({ replicas: 3, persistence: { storage: "2Gi" } }, options({ "rotate-password": "first" })),
    );
    expect(planOf(await project.up(), "RabbitmqCluster", "r").impact).toBe("safe");

    await eventually(async () => {
      const claims: Claim[] = await project.list("PersistentVolumeClaim");
      expect(claims.map((claim) => [sizeOf(claim), claim.status?.capacity?.storage])).toEqual(
        podsUpTo(3).map(() => ["2Gi", "2Gi"]),
      );
    });
    expect(await credentialsOf(project)).toMatchObject({
      username: old.username,
      password: expect.not.stringContaining(old.password!),
    });
    await publish(project, "after-rotation", ["in"]);
    await expect(openChannel(project, { url: old.connection_string })).rejects.toThrow(/ACCESS.REFUSED/);
    expect(await project.uids("Pod")).toEqual(pods);
    expect(project.transcript + (await project.storedState())).not.toContain((await credentialsOf(project)).password);
  });

  test("R9: goes from 3 nodes to 5 with the first three untouched, and grows its queues when asked", async () => {
    const pods = await project.uids("Pod");
    await project.write(
      "r",
      rabbitmq({ replicas: 5, persistence: { storage: "2Gi" } }, options({ "grow-queues": "true" })),
    );
    await project.up();
    expect(await project.uids("Pod")).toMatchObject(pods);
    expect(await membersOf(project, "hundred")).toEqual(podsUpTo(5));
    expect(sizeOf(await project.get<V1PersistentVolumeClaim>("PersistentVolumeClaim", "persistence-r-server-4"))).toBe(
      "2Gi",
    );
  });

  test("no confirmed message was lost", async () => {
    expect(await publisher.expectNoneLost()).toBeGreaterThan(100);
  });
});
