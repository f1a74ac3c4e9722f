/** One cluster through every procedure, with a client publishing throughout. Each test carries on from the one before. */
import { gunzipSync } from "node:zlib";
import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Claim, sizeOf } from "../../components/kubernetes/claims.ts";
import { eventually, options, planOf, TestProject } from "../support/project.ts";
import {
  credentialsOf,
  drain,
  inPod,
  keepPublishing,
  membersOf,
  NEWER,
  numbered,
  OLDER,
  openChannel,
  publish,
  rabbitmq,
} from "../support/rabbitmq.ts";

const STREAM = { durable: true, arguments: { "x-queue-type": "stream" } };
const podsUpTo = (count: number) => numbered(count).map((ordinal) => `r-server-${ordinal}`);

describe("a cluster in use", () => {
  let project: TestProject;
  let publisher: ReturnType<typeof keepPublishing>;
  let spec: object = { replicas: 3, image: OLDER };
  let annotations: Record<string, string> = {};

  /** Lays an edit over the manifest for good. */
  async function edit(changes: object, more: Record<string, string> = {}): Promise<void> {
    [spec, annotations] = [
      { ...spec, ...changes },
      { ...annotations, ...more },
    ];
    await project.write("r", rabbitmq(spec, options(annotations)));
  }
  /** What a pass says to an edit that it must refuse, having written nothing. */
  async function refusalOf(changes: object, more: Record<string, string> = {}): Promise<string> {
    const versions = async () =>
      [...(await project.list("ConfigMap")), await project.get("StatefulSet", "r-server")].map(({ metadata, data }) => [
        metadata.uid,
        metadata.generation,
        data,
      ]);
    const before = await versions();
    await project.write("r", rabbitmq({ ...spec, ...changes }, options({ ...annotations, ...more })));
    const outcome = await project.pass("up", "--yes");
    expect(outcome).toMatchObject({ code: 1, applied: [] });
    expect(await versions()).toEqual(before);
    return planOf(outcome, "RabbitmqCluster", "r").said;
  }
  async function expectProgress(): Promise<void> {
    const { length } = publisher.confirmed;
    await eventually(async () => expect(publisher.confirmed.length).toBeGreaterThan(length + 5));
  }

  beforeAll(async () => {
    project = await TestProject.create("day-two");
    await edit({});
    await project.up();
    await publish(project, "hundred", numbered(100));
    publisher = keepPublishing(project, "orders");
    await expectProgress();
  });
  afterAll(async () => {
    await publisher?.stop();
    await project.dispose();
  });

  test("R3: a skipped series is refused, naming the step between", async () => {
    expect(await refusalOf({ image: "rabbitmq:4.3.4-management" })).toContain(
      "cannot go from 4.1.3 straight to 4.3.4. Upgrade to 4.2 first",
    );
  });

  test("goes from 4.1.3 to 4.2.5, with its definitions exported first", async () => {
    await edit({ image: NEWER });
    const { health, output } = await project.up();
    expect(Object.values(health).at(-1)?.details?.version).toBe("4.2.5");
    expect(output.indexOf("exported the definitions")).toBeLessThan(output.indexOf("updated StatefulSet"));
    const { data } = await project.get<{ data: Record<string, string> }>("Secret", "r-definitions-4.1.3");
    const { queues } = JSON.parse(gunzipSync(Buffer.from(data["definitions.json.gz"]!, "base64")).toString()) as {
      queues: object[];
    };
    expect(queues).toContainEqual(expect.objectContaining({ name: "orders" }));
    await expectProgress();
  });

  test("R3: a disabled flag, a downgrade, less storage and another class are refused by name", async () => {
    expect(await refusalOf({ image: "rabbitmq:4.3.4-management" })).toContain(
      "feature flags that are disabled: khepri_db",
    );
    const said = await refusalOf({ image: OLDER, persistence: { storage: "512Mi", storageClassName: "fixed" } });
    expect(said).toContain("4.1.3 would be a downgrade from 4.2.5");
    expect(said).toContain("is 1Gi and cannot shrink to 512Mi");
    expect(said).toContain("of class standard, and cannot move to fixed");
  });

  test("grows its volumes and rotates its password, with no pod restarted", async () => {
    const [pods, old] = [await project.uids("Pod"), await credentialsOf(project)];
    await edit({ persistence: { storage: "2Gi" } }, { "rotate-password": "first" });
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
    await edit({ replicas: 5 }, { "grow-queues": "true" });
    await project.up();
    expect(await project.uids("Pod")).toMatchObject(pods);
    expect(await membersOf(project, "hundred")).toEqual(podsUpTo(5));
    expect(sizeOf(await project.get<V1PersistentVolumeClaim>("PersistentVolumeClaim", "persistence-r-server-4"))).toBe(
      "2Gi",
    );
  });

  test("R2: going back to 3 is refused by default, and by name while a classic queue is on node 4", async () => {
    await publish(project, "only-copy", ["precious"], { durable: true }, { ordinal: 4 });
    expect(await refusalOf({ replicas: 3 })).toContain("holdfast.dev/allow-scale-down");
    expect(await refusalOf({ replicas: 3 }, { "allow-scale-down": "true" })).toContain(
      'classic queue "only-copy" (r-server-4)',
    );
    await inPod(project, 0, "rabbitmqctl", "delete_queue", "only-copy");
  });

  test("R2: opted in, it moves queues and streams off, even those that lived on the leaving nodes alone", async () => {
    await publish(project, "log", numbered(50), STREAM, { ordinal: 4 });
    await publish(project, "far", numbered(20), undefined, { ordinal: 4 });
    const node = (ordinal: number) => `rabbit@r-server-${ordinal}.r-nodes.${project.name}`;
    if (!(await membersOf(project, "far")).includes("r-server-3"))
      await inPod(project, 0, "rabbitmq-queues", "add_member", "far", node(3));
    for (const pod of (await membersOf(project, "far")).slice(0, -2))
      await inPod(project, 0, "rabbitmq-queues", "delete_member", "far", node(Number(pod.at(-1))));
    expect(await membersOf(project, "far")).toEqual(["r-server-3", "r-server-4"]);

    await edit({ replicas: 3 }, { "allow-scale-down": "true", "grow-queues": "false" });
    expect(planOf(await project.up("--yes"), "RabbitmqCluster", "r").impact).toBe("destructive");
    expect(Object.keys(await project.uids("PersistentVolumeClaim"))).toEqual(
      podsUpTo(3).map((pod) => `persistence-${pod}`),
    );
    for (const queue of ["hundred", "log"]) expect(await membersOf(project, queue)).toEqual(podsUpTo(3));
    expect(await membersOf(project, "far")).toHaveLength(2);
    expect(await drain(project, "hundred")).toEqual(numbered(100));
    expect(await drain(project, "far")).toEqual(numbered(20));

    await using client = await openChannel(project);
    const replayed: string[] = [];
    await client.channel.prefetch(100);
    await client.channel.consume("log", (message) => replayed.push(String(message?.content)), {
      arguments: { "x-stream-offset": "first" },
    });
    await eventually(async () => expect(replayed).toEqual(numbered(50)));
    await expectProgress();
  });

  test("no confirmed message was lost, and nothing is left to do", async () => {
    const confirmed = await publisher.expectNoneLost();
    console.info(`${confirmed} messages were confirmed, and all of them arrived.`);
    expect(confirmed).toBeGreaterThan(500);
    const { code, output } = await project.pulumi("preview", "--refresh", "--expect-no-changes");
    expect(code, output).toBe(0);
  });
});
