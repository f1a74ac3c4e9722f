/** These share the RabbitmqCluster CRD, so they are in one file and run in turn. */
import { readFile } from "node:fs/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import type { KubeObject } from "../../components/kubernetes/objects.ts";
import { pretendToRun, removeOperator, stopPretending } from "../support/operator.ts";
import { options, planOf, TestProject } from "../support/project.ts";
import { credentialsOf, drain, numbered, publish, rabbitmq } from "../support/rabbitmq.ts";
import { runAsOperator } from "../support/rabbitmq-operator.ts";

async function identityOf(project: TestProject) {
  const { "r-server-0": pod } = await project.uids("Pod");
  const secrets = await Promise.all(
    ["r-default-user", "r-erlang-cookie"].map(async (name) => (await project.get("Secret", name)).data),
  );
  const { clusterIP } = (await project.get("Service", "r")).spec as { clusterIP: string };
  return { pod, claims: await project.uids("PersistentVolumeClaim"), secrets, clusterIP };
}

describe("a cluster that the operator runs", () => {
  let project: TestProject;
  let before: Awaited<ReturnType<typeof identityOf>>;

  beforeAll(async () => {
    project = await TestProject.create("adopt");
    await runAsOperator(project, rabbitmq());
    await pretendToRun(project, "rabbitmqoperator/cluster-operator:2.22.3");
    await publish(project, "orders", numbered(10));
    before = await identityOf(project);
  });
  afterAll(() => project.dispose());

  test("is exported without the operator's own notes, and no file is overwritten", async () => {
    const flags = ["--namespace", project.name, "--out", `stacks/${project.name}`];
    const { code, stdout } = await project.holdfast("export", flags);
    expect(code).toBe(0);
    const exported = parse(await readFile(stdout, "utf8")) as KubeObject;
    expect(exported).toEqual(rabbitmq({}, { namespace: project.name }));
    expect(await project.holdfast("export", flags)).toMatchObject({ code: 1 });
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

  test("is adopted again after its state is lost", async () => {
    await project.run("pulumi", ["stack", "rm", project.name, "--force", "--yes", "--preserve-config"]);
    expect(planOf(await project.plan(), "RabbitmqCluster", "r").said).toContain("is not in this stack's state");
    const adopted = await project.pass("adopt", "--yes");
    expect(adopted.code, adopted.output).toBe(0);
    expect(await identityOf(project)).toEqual(before);
    expect(await drain(project, "orders")).toEqual(numbered(10));
    expect((await project.storedState()) + project.transcript).not.toContain((await credentialsOf(project)).password);
  });
});

describe("a cluster that an older operator runs", () => {
  let project: TestProject;

  beforeAll(async () => {
    project = await TestProject.create("older");
    await runAsOperator(project, rabbitmq(), { older: true });
    await project.write("r", rabbitmq());
  });
  afterAll(() => project.dispose());

  test("keeps its pod until the user agrees to a restart", async () => {
    const before = await identityOf(project);
    const adopted = await project.pass("adopt", "--yes");
    expect(adopted.code, adopted.output).toBe(0);
    expect(planOf(adopted, "RabbitmqCluster", "r").said).toContain(
      'spec.initContainers[0].resources.limits.memory: "500Mi" → "64Mi"',
    );
    await removeOperator(project, rabbitmq());
    expect(await identityOf(project)).toEqual(before);
    expect(JSON.stringify((await project.get("StatefulSet", "r-server")).spec)).not.toContain("ownerReferences");
    await project.expectNothingToDo();

    const edit = { rabbitmq: { additionalConfig: "heartbeat = 30" } };
    await project.write("r", rabbitmq(edit));
    expect(planOf(await project.plan(), "RabbitmqCluster", "r")).toMatchObject({
      state: "refused",
      said: expect.stringContaining("needs a restart"),
    });

    await project.write("r", rabbitmq(edit, options({ "allow-restart": "true" })));
    expect(planOf(await project.up(), "RabbitmqCluster", "r").impact).toBe("disruptive");
    expect(await identityOf(project)).toEqual({ ...before, pod: expect.not.stringMatching(before.pod!) });
    expect(JSON.stringify((await project.get("Pod", "r-server-0")).spec)).not.toContain("500Mi");
  });
});
