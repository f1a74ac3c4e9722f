/** What the service and `status` say of workloads that do not work, and of a Job that has run. */
import { setTimeout as sleep } from "node:timers/promises";
import { toMerged } from "es-toolkit/object";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { eventually, planOf, TestProject } from "../support/project.ts";
import { configMap, deployment, TestService } from "../support/service.ts";

let project: TestProject;
let service: TestService;

const web = (container: object, spec: object = {}) =>
  toMerged(deployment("web", 1), {
    spec: { strategy: { type: "Recreate" }, template: { spec: { containers: [container] } }, ...spec },
  });
const job = (word: string, labels = {}): KubeObject => ({
  apiVersion: "batch/v1",
  kind: "Job",
  metadata: { name: "migrate", labels },
  spec: {
    ttlSecondsAfterFinished: 0,
    template: {
      spec: {
        restartPolicy: "Never",
        containers: [{ name: "main", image: "busybox:stable", command: ["echo", word] }],
      },
    },
  },
});
const runs = async () =>
  (await project.list<{ reason: string; involvedObject: { kind: string } }>("Event")).filter(
    ({ reason, involvedObject }) => reason === "SuccessfulCreate" && involvedObject.kind === "Job",
  ).length;
const cleanedUp = (times: number) =>
  eventually(async () => expect([await runs(), await project.uids("Job")]).toEqual([times, {}]));

beforeAll(async () => {
  project = await TestProject.create("health");
  await project.write("web", web({}));
  await project.write("job", job("first"));
  service = await TestService.start(project);
});
afterAll(() => project.dispose());

test("a first apply is never red, and is Converged only with every manifest healthy", async () => {
  const seen = new Set<string>();
  for (const deadline = Date.now() + 180_000; !seen.has("Converged") && Date.now() < deadline; await sleep(50)) {
    const { state, counts } = await service.detail(project);
    expect(state !== "Converged" || counts.healthy === 3, JSON.stringify(counts)).toBe(true);
    seen.add(state);
  }
  expect([...seen]).toEqual(["Starting", "Progressing", "Converged"]);
});

test("a Job that was cleaned up is not run again by a check, a label or plain pulumi, but is for a new template", async () => {
  await cleanedUp(1);
  await service.passAfter(project, () => project.write("job", job("first", { team: "shop" })));
  await service.passAfter(project, () => service.request(project, "reconcile"));
  const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
  expect([code, await runs()], output).toEqual([0, 1]);
  await service.passAfter(project, () => project.write("job", job("second")));
  await cleanedUp(2);
  await service.reaches(project, "Converged");
  expect(await runs()).toBe(2);
});

test("an image that does not exist, and a passed progress deadline, are Unhealthy everywhere", async () => {
  // A name without a registry would be looked up at Docker's.
  await project.write("web", web({ image: "localhost/no-such-image:1" }));
  const { message } = await service.reaches(project, "Unhealthy", undefined, 90);
  expect(message).toContain("cannot get the image localhost/no-such-image:1");
  expect(await service.metric("holdfast_environment_state", '"Unhealthy"')).toBe(1);
  expect(await project.holdfast("status")).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("  Unhealthy  Deployment"),
  });

  await project.write("web", web({ readinessProbe: { exec: { command: ["false"] } } }, { progressDeadlineSeconds: 5 }));
  await service.reaches(project, "Unhealthy", (detail) =>
    expect(detail.message).toContain("past its progress deadline"),
  );
  await service.stop();
});

test("`up` does not wait for what needs an object that it has refused to make", async () => {
  const needy = web({ envFrom: [{ configMapRef: { name: "settings" } }] });
  await project.write("web", needy);
  expect((await project.pulumi("up", "--yes", "--skip-preview")).code).toBe(0);
  await project.write("settings", configMap("settings", { "not a key": "1" }));
  const outcome = await project.pass("up");
  expect([outcome.code, planOf(outcome, "ConfigMap", "settings").state]).toEqual([1, "refused"]);
  expect(outcome.output).not.toMatch(/Deployment \S+: .* \.\.\.$/m);
});
