/** One three-node cluster from its install to its removal and return. Each test carries on from the one before. */
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { valuesOf } from "../../components/core/secrets.ts";
import { eventually, planOf, TestProject } from "../support/project.ts";
import {
  credentialsOf,
  drain,
  inPod,
  jsonInPod,
  keepPublishing,
  numbered,
  publish,
  rabbitmq,
} from "../support/rabbitmq.ts";

const CONFIG = "consumer_timeout = 1234000\n";
const CONFIGURED = { replicas: 3, rabbitmq: { additionalConfig: CONFIG } };
const WITH_PLUGIN = { replicas: 3, rabbitmq: { additionalConfig: CONFIG, additionalPlugins: ["rabbitmq_shovel"] } };

describe("a three-node cluster", () => {
  let project: TestProject;
  const secrets: string[] = [];

  beforeAll(async () => {
    project = await TestProject.create("life");
    await project.write("r", rabbitmq({ replicas: 3 }));
  });
  afterAll(() => project.dispose());

  test("is installed, carries a message, and leaves nothing for plain pulumi to do", async () => {
    const { health, output } = await project.up();
    expect(Object.values(health).at(-1)).toMatchObject({
      state: "Healthy",
      details: { version: "4.2.5", quorumStatus: "ok" },
    });
    expect(output).toContain("enabled all feature flags");
    await publish(project, "hello", ["world"]);
    expect(await drain(project, "hello")).toEqual(["world"]);
    secrets.push(
      (await credentialsOf(project)).password!,
      valuesOf(await project.get("Secret", "r-erlang-cookie"))[".erlang.cookie"]!,
    );

    const preview = await project.pulumi("preview", "--refresh", "--expect-no-changes");
    expect(preview.code, preview.output).toBe(0);
  });

  test("a config change restarts every pod and rebalances, and loses no confirmed message", async () => {
    const pods = await project.uids("Pod");
    const publisher = keepPublishing(project, "orders");
    await eventually(async () => expect(publisher.confirmed.length).toBeGreaterThan(5));
    await project.write("r", rabbitmq(CONFIGURED));
    const outcome = await project.up().finally(publisher.stop);

    expect(planOf(outcome, "RabbitmqCluster", "r").impact).toBe("disruptive");
    expect(planOf(outcome, "RabbitmqCluster", "r").changes.flatMap(({ restarts }) => restarts)).toEqual(
      Object.keys(pods),
    );
    expect(outcome.output).toContain("rebalanced the queues");
    for (const uid of Object.values(await project.uids("Pod"))) expect(Object.values(pods)).not.toContain(uid);
    expect(await inPod(project, 0, "rabbitmqctl", "eval", "application:get_env(rabbit, consumer_timeout).")).toBe(
      "{ok,1234000}",
    );
    expect(await publisher.expectNoneLost()).toBeGreaterThan(100);
  });

  test("plain pulumi enables a plugin with no restart, and leaves nothing for holdfast to do", async () => {
    const pods = await project.uids("Pod");
    await project.write("r", rabbitmq(WITH_PLUGIN));
    const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
    expect(code, output).toBe(0);
    expect(await inPod(project, 2, "rabbitmqctl", "eval", "rabbit_plugins:active().")).toContain("rabbitmq_shovel");
    expect(await project.uids("Pod")).toEqual(pods);
    await project.expectNothingToDo();
  });

  test("while it is paused, neither way in repairs, changes or deletes anything", async () => {
    await project.kubectl("delete", "service/r", "secret/r-erlang-cookie", "secret/r-default-user");
    await project.kubectl(
      "patch",
      "configmap",
      "r-server-conf",
      "--patch",
      '{"data":{"userDefinedConfiguration.conf":"x = 1\\n"}}',
    );
    await project.kubectl(
      "patch",
      "statefulset",
      "r-server",
      "--patch",
      '{"spec":{"persistentVolumeClaimRetentionPolicy":{"whenDeleted":"Delete"}}}',
    );
    await project.write("r", rabbitmq({ replicas: 5 }, { labels: { "rabbitmq.com/pauseReconciliation": "true" } }));
    const versions = async () => {
      const all = await Promise.all(
        ["Service", "Secret", "ConfigMap", "StatefulSet", "ServiceAccount"].map((kind) => project.list(kind)),
      );
      return all.flat().map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
    };
    await eventually(async () =>
      expect(await project.get("StatefulSet", "r-server")).toMatchObject({ status: { observedGeneration: 3 } }),
    );
    const before = await versions();

    const outcome = await project.up();
    expect(planOf(outcome, "RabbitmqCluster", "r").state).toBe("paused");
    const plain = await project.pulumi("up", "--yes", "--skip-preview");
    expect(plain.code, plain.output).toBe(0);
    expect(await versions()).toEqual(before);
  });

  test("hand edits show as drift and are repaired, with the same credentials and no restart", async () => {
    const pods = await project.uids("Pod");
    await project.write("r", rabbitmq(WITH_PLUGIN));
    // The refresh of the paused run has taken the earlier edits into state, so these are the ones that it calls drift.
    await project.kubectl("delete", "serviceaccount/r-server");
    await project.kubectl("patch", "configmap", "r-plugins-conf", "--patch", '{"data":{"enabled_plugins":"[]."}}');

    const { code, stdout } = await project.holdfast("plan");
    expect(code).toBe(2);
    expect(stdout).toMatch(/create +ServiceAccount \S+\/r-server \(drift: it was deleted\)/);
    expect(stdout).toMatch(/data\.enabled_plugins: "\[\]\." → .* \(drift\)/);
    expect(stdout).toContain('whenDeleted: "Delete" → "Retain"');
    expect(stdout).toMatch(/\+ consumer_timeout += 1234000/);

    await project.up();
    expect(await project.uids("Pod")).toEqual(pods);
    expect((await credentialsOf(project)).password).toBe(secrets[0]);
    expect(valuesOf(await project.get("Secret", "r-erlang-cookie"))[".erlang.cookie"]).toBe(secrets[1]);
    await publish(project, "orders", numbered(100));
    await project.expectNothingToDo();
  });

  test("R6: after destroy and create, the claims, the messages and the password are the same", async () => {
    const claims = await project.uids("PersistentVolumeClaim");
    const destroyed = await project.pass("destroy", "--yes");
    expect(destroyed.code, destroyed.output).toBe(0);
    expect(await project.uids("Pod")).toEqual({});
    expect(Object.keys(await project.uids("Secret"))).toEqual(["r-default-user", "r-erlang-cookie"]);

    // With no image named, it comes back on the one that wrote its data, and not on the default.
    await project.write("r", rabbitmq({ ...WITH_PLUGIN, image: null }));
    const { output } = await project.up();
    expect(output).not.toContain("feature flags");
    expect(await project.uids("PersistentVolumeClaim")).toEqual(claims);
    expect((await credentialsOf(project)).password).toBe(secrets[0]);
    expect((await drain(project, "orders")).toSorted()).toEqual(numbered(100).toSorted());
    expect(await jsonInPod(project, 0, "rabbitmqctl", "list_users")).toHaveLength(1);
  });

  test("neither password nor cookie was ever in clear in state, plans or logs", async () => {
    const everything = (await project.storedState()) + project.transcript;
    expect(everything).toContain("r-erlang-cookie");
    expect(secrets).toHaveLength(2);
    for (const secret of secrets) for (const form of [secret, btoa(secret)]) expect(everything).not.toContain(form);
  });
});
