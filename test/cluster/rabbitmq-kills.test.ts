/** The two sweeps that a scenario asks for. `npm run test:long` does the same for every other procedure. */
import type { V1PersistentVolumeClaim, V1StatefulSet } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { sizeOf } from "../../components/kubernetes/workloads/claims.ts";
import { killAfterEachStep } from "../support/kill.ts";
import { TestProject } from "../support/project.ts";
import { credentialsOf, drain, publish, rabbitmq } from "../support/rabbitmq.ts";

const manifest = (storage: string, password: string) =>
  rabbitmq({
    persistence: { storage },
    rabbitmq: { additionalConfig: `default_user = app\ndefault_pass = ${password}` },
  });

describe("a pass that is killed after each write", () => {
  let project: TestProject;
  let pods: Record<string, string>;

  beforeAll(async () => {
    project = await TestProject.create("killed");
    await project.write("r", manifest("10Gi", "the-first-password"));
    await project.up();
    await publish(project, "orders", ["kept"]);
    pods = await project.uids("Pod");
  });
  afterAll(() => project.dispose());

  test("R5: still ends with 15Gi claims and the same pod", async () => {
    await project.write("r", manifest("15Gi", "the-first-password"));
    expect(await killAfterEachStep(project)).toEqual([
      "asked for 15Gi on claim persistence-r-server-0",
      "kept a copy of StatefulSet r-server",
      "removed StatefulSet r-server, leaving its pods running",
      "made StatefulSet r-server again",
    ]);
    expect(sizeOf(await project.get<V1PersistentVolumeClaim>("PersistentVolumeClaim", "persistence-r-server-0"))).toBe(
      "15Gi",
    );
    const { spec } = await project.get<V1StatefulSet>("StatefulSet", "r-server");
    expect(spec?.volumeClaimTemplates?.map(sizeOf)).toEqual(["15Gi"]);
    expect(await project.uids("Pod")).toEqual(pods);
  });

  test("R7: moves a changed default_pass in broker and Secret, which agree at every kill", async () => {
    await project.write("r", manifest("15Gi", "the-second-password"));
    const writes = await killAfterEachStep(project, { between: () => publish(project, "logins", ["in"]) });
    expect(writes).toEqual([
      "noted that the password is being set",
      "set the password in the broker and the Secret",
      "1 broker(s) ready on RabbitMQ 4.2.5",
    ]);
    expect((await credentialsOf(project)).password).toBe("the-second-password");
    expect(await drain(project, "orders")).toEqual(["kept"]);
    expect(await project.uids("Pod")).toEqual(pods);

    const { code, output } = await project.pulumi("preview", "--refresh", "--expect-no-changes");
    expect(code, output).toBe(0);
    expect((await project.pulumi("stack", "export")).stdout).not.toContain("pending_operations");
    expect(project.transcript + (await project.storedState())).not.toMatch(/the-(first|second)-password/);
  });
});
