/** One cluster from its adoption to its last node, with a client publishing throughout. Each test carries on from the one before. */
import { readFile, rename } from "node:fs/promises";
import { gunzipSync } from "node:zlib";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import type { KubeObject } from "../../components/core/objects.ts";
import { pretendToRun, removeOperator, stopPretending } from "../support/operator.ts";
import { eventually, options, planOf, TestProject } from "../support/project.ts";
import { identityOf, runAsOperator } from "../support/rabbitmq-operator.ts";
import {
  drain,
  idOfImage,
  inPod,
  keepPublishing,
  membersOf,
  NEWER,
  numbered,
  OLDER,
  openChannel,
  publish,
  publishTransient,
  rabbitmq,
  stakesOf,
} from "../support/rabbitmq.ts";

const STREAM = { durable: true, arguments: { "x-queue-type": "stream" } };
const CLASSIC = { durable: true };

describe("a cluster in use", () => {
  let project: TestProject;
  let publisher: ReturnType<typeof keepPublishing>;
  let spec: object = { replicas: 3, image: OLDER };
  let annotations: Record<string, string> = {};
  const node = (ordinal: number) => `rabbit@r-server-${ordinal}.r-nodes.${project.name}`;
  const here = () => `on RabbitmqCluster ${project.name}/r`;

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
    await runAsOperator(project, rabbitmq(spec));
    await pretendToRun(project, "rabbitmqoperator/cluster-operator:2.22.3");
    await publish(project, "hundred", numbered(100));
    await publish(project, "classic", numbered(5), CLASSIC, { ordinal: 0 });
    publisher = keepPublishing(project, "orders");
    await expectProgress();
  });
  afterAll(async () => {
    await publisher?.stop();
    await project.dispose();
  });

  test("is exported without the operator's own notes, and no file is overwritten", async () => {
    const flags = ["--namespace", project.name, "--out", `stacks/${project.name}`];
    const { code, stdout } = await project.holdfast("export", flags);
    expect(code).toBe(0);
    const exported = parse(await readFile(stdout, "utf8")) as KubeObject;
    expect(exported).toEqual(rabbitmq(spec, { namespace: project.name }));
    expect(await project.holdfast("export", flags)).toMatchObject({ code: 1 });
    await rename(stdout, project.fileOf("r"));
  });

  test("is refused by `up`, and by `adopt` while the operator runs", async () => {
    const plain = await project.plan();
    expect(planOf(plain, "RabbitmqCluster", "r").said).toContain("Run `holdfast adopt`");
    const adopted = await project.pass("adopt", "--yes");
    expect(adopted.code).toBe(1);
    expect(planOf(adopted, "RabbitmqCluster", "r").said).toContain(
      `kubectl scale -n ${project.name} deployment/operator --replicas=0`,
    );
    expect((await project.get("StatefulSet", "r-server")).metadata.ownerReferences).toHaveLength(1);
  });

  test("is adopted with the same pod, claim, address and credentials, and outlives the CRD", async () => {
    const before = await identityOf(project);
    await stopPretending(project);
    const shown = await project.holdfast("adopt");
    expect(shown.code).toBe(2);
    expect(shown.stdout).toMatch(/adopt +StatefulSet \S+\/r-server\n.*whenDeleted: "Delete" → "Retain"/);

    const adopted = await project.pass("adopt", "--yes");
    expect(adopted.code, adopted.output).toBe(0);
    expect(adopted.output).not.toContain("feature flags");
    await removeOperator(project, rabbitmq());
    expect(await identityOf(project)).toEqual(before);
    expect(
      (await project.get("PersistentVolumeClaim", "persistence-r-server-0")).metadata.ownerReferences,
    ).toBeUndefined();
    expect((await project.get("Service", "r")).metadata.annotations).not.toHaveProperty(["rabbitmq.com/version"]);
    await project.expectNothingToDo();
  });

  test("R3: a skipped series, less storage and another class are refused by name", async () => {
    const persistence = { storage: "512Mi", storageClassName: "fixed" };
    const said = await refusalOf({ image: "rabbitmq:4.3.4-management", persistence });
    expect(said).toContain("cannot go from 4.1.3 straight to 4.3.4. Upgrade to 4.2 first");
    expect(said).toContain("is 1Gi and cannot shrink to 512Mi");
    expect(said).toContain("of class standard, and cannot move to fixed");
  });

  test("goes to 4.2.5 with nobody asked, learning the version and exporting its definitions first", async () => {
    await edit({ image: await idOfImage(project, NEWER) });
    const outcome = await project.up();
    const { health, output } = outcome;
    expect(planOf(outcome, "RabbitmqCluster", "r").impact).toBe("disruptive");
    expect(Object.values(health).at(-1)?.details?.version).toBe("4.2.5");
    expect(output).toMatch(/holds RabbitMQ 4\.2\.5.*exported the definitions.*updated StatefulSet/s);
    const { data } = await project.get<{ data: Record<string, string> }>("Secret", "r-definitions-4.1.3");
    const { queues } = JSON.parse(gunzipSync(Buffer.from(data["definitions.json.gz"]!, "base64")).toString()) as {
      queues: object[];
    };
    expect(queues).toContainEqual(expect.objectContaining({ name: "orders" }));
    await expectProgress();
  });

  test("R3: a disabled flag is refused, and so is a downgrade that the image's name hides", async () => {
    expect(await refusalOf({ image: "rabbitmq:4.3.4-management" })).toContain(
      "feature flags that are disabled: khepri_db",
    );
    await project.write("r", rabbitmq({ ...spec, image: await idOfImage(project, OLDER) }));
    const before = [await project.uids("Pod"), (await project.get("StatefulSet", "r-server")).spec];
    expect((await project.pass("up", "--yes")).failures).toMatchObject([
      { message: expect.stringContaining("4.1.3 would be a downgrade from 4.2.5") },
    ]);
    await eventually(async () =>
      expect([await project.uids("Pod"), (await project.get("StatefulSet", "r-server")).spec]).toEqual(before),
    );
  });

  test("a scale-down that was cut short spares a node that has taken a queue since", async () => {
    // As after a kill between emptying the node and forgetting it, and a restart of its pod.
    await project.kubectl("annotate", "secret/r-erlang-cookie", "memory.holdfast.dev/leaving=2");
    await publish(project, "only-copy", ["precious"], CLASSIC, { ordinal: 2 });
    const claims = await project.uids("PersistentVolumeClaim");
    await edit({});
    expect((await project.up()).output).toContain("put r-server-2 back in service");
    expect(await project.uids("PersistentVolumeClaim")).toEqual(claims);
    expect(await drain(project, "only-copy")).toEqual(["precious"]);
  });

  test("R2: removing nodes is refused by default, and by name while a classic queue is on one", async () => {
    expect(await refusalOf({ replicas: 1 })).toContain("holdfast.dev/allow-scale-down");
    expect(await refusalOf({ replicas: 1 }, { "allow-scale-down": "true" })).toContain(
      'classic queue "only-copy" (r-server-2)',
    );
    await inPod(project, 0, "rabbitmqctl", "delete_queue", "only-copy");
  });

  test("R2: opted in, it moves queues and streams off, even those that lived on the leaving nodes alone", async () => {
    await publish(project, "log", numbered(50), STREAM, { ordinal: 2 });
    await publish(project, "far", numbered(20), undefined, { ordinal: 2 });
    await inPod(project, 0, "rabbitmq-queues", "delete_member", "far", node(0));
    expect(await membersOf(project, "far")).toEqual(["r-server-1", "r-server-2"]);

    await edit({ replicas: 1 }, { "allow-scale-down": "true" });
    expect(stakesOf(await project.up("--yes"))).toEqual([
      expect.stringMatching(`^would move 4 queue.s. with \\d+ messages off 2 node.s. and delete 2 claim.s. ${here()}$`),
    ]);
    expect(Object.keys(await project.uids("PersistentVolumeClaim"))).toEqual(["persistence-r-server-0"]);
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

  test("a restart waits for approval while messages are only in memory", async () => {
    await publishTransient(project, "classic", 2, CLASSIC);
    await publishTransient(project, "fleeting", 3, { durable: false });
    const pods = await project.uids("Pod");
    await project.write(
      "r",
      rabbitmq({ ...spec, rabbitmq: { additionalConfig: "heartbeat = 30" } }, options(annotations)),
    );
    const outcome = await project.pass("up");
    expect(outcome).toMatchObject({ result: "held", applied: [] });
    expect(stakesOf(outcome)).toEqual([`would discard 5 of 10 messages in "classic", "fleeting" ${here()}`]);
    expect(await project.uids("Pod")).toEqual(pods);
  });

  test("the plan says so when stopping the last node deletes its claim", async () => {
    const retention = { persistentVolumeClaimRetentionPolicy: { whenScaled: "Delete" } };
    const stopped = { ...spec, replicas: 0, override: { statefulSet: { spec: retention } } };
    await project.write("r", rabbitmq(stopped, options({ "delete-data": "r" })));
    expect(planOf(await project.plan(), "RabbitmqCluster", "r").changes).toContainEqual(
      expect.objectContaining({
        subject: "stop every node, and delete the claims",
        impact: "destructive",
        stake: expect.stringContaining("would delete 1 claim(s), discard 60 of 60 messages"),
      }),
    );
  });
});
