/** Passes over plain objects: the gate, refusals, drift and secrets, with no broker to wait for. */
import { mkdir, rename, rm } from "node:fs/promises";
import { join } from "node:path";
import type { V1ConfigMap } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { valuesOf } from "../../components/core/secrets.ts";
import { planOf, TestProject } from "../support/project.ts";

const TOKEN = "correct-horse-battery-staple";

const configMap = (name: string, data: object, annotations = {}) => ({
  apiVersion: "v1",
  kind: "ConfigMap",
  metadata: { name, annotations },
  data,
});
const secret = {
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name: "api", annotations: { "holdfast.dev/from-config": "token=apiToken" } },
};
const claim = (spec: object = {}) => ({
  apiVersion: "v1",
  kind: "PersistentVolumeClaim",
  metadata: { name: "files" },
  spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } }, ...spec },
});
const service = (port: number) => ({
  apiVersion: "v1",
  kind: "Service",
  metadata: { name: "web" },
  spec: { ports: [{ port }] },
});
const autoscaler = (apiVersion: string) => ({
  apiVersion,
  kind: "HorizontalPodAutoscaler",
  metadata: { name: "web" },
  spec: { maxReplicas: 1, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
});
const deployment = (mode: string) => ({
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { name: "web" },
  spec: {
    selector: { matchLabels: { app: "web" } },
    template: {
      metadata: { labels: { app: "web" } },
      spec: {
        terminationGracePeriodSeconds: 0,
        hostNetwork: false,
        containers: [
          {
            name: "web",
            image: "busybox",
            imagePullPolicy: "IfNotPresent",
            command: ["sleep", "3600"],
            args: [],
            env: [{ name: "MODE", value: mode }],
            envFrom: [{ secretRef: { name: "api" } }],
            resources: { requests: { cpu: 0.01, memory: "1024Ki" } },
          },
        ],
      },
    },
  },
});

describe("an environment of plain objects", { concurrent: false }, () => {
  let project: TestProject;
  const dataOf = async (name: string) => (await project.get<V1ConfigMap>("ConfigMap", name)).data;

  beforeAll(async () => {
    project = await TestProject.create("plain");
    await project.write("app", deployment("a"), autoscaler("autoscaling/v1"), secret);
    await project.write("settings", configMap("settings", { colour: "red" }));
    await project.write("claim", claim());
    await project.write("service", service(80));
  });
  afterAll(() => project.dispose());

  test("a secret that the config lacks is named, with the command that sets it", async () => {
    const { code, output } = await project.holdfast("plan");
    expect(code).toBe(1);
    expect(output).toMatch(/app\.yaml:\d+:\d+: .*no secret named apiToken/);
    expect(output).toContain("--secret --path holdfast:secrets.apiToken");
  });

  test("plain pulumi applies it, in an order that works, and holdfast then has nothing to do", async () => {
    await project.run("pulumi", ["stack", "init", project.name]);
    await project.pulumi("config", "set", "--secret", "--path", "holdfast:secrets.apiToken", TOKEN);
    const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
    expect(code, output).toBe(0);
    expect(valuesOf(await project.get("Secret", "api"))).toEqual({ token: TOKEN });

    const second = await project.up();
    expect(second.applied).toEqual([]);
    expect(second.plan.hasOtherWork).toBe(false);
  });

  test("the plan tells edits from drift and names the pods that restart; the policy holds it all", async () => {
    await project.kubectl("patch", "configmap", "settings", "--patch", '{"data":{"colour":"blue"}}');
    await project.kubectl("patch", "secret", "api", "--patch", '{"stringData":{"token":"edited-by-hand"}}');
    await project.write("app", deployment("b"), autoscaler("autoscaling/v2"), secret);
    await project.configure({ "holdfast:policy": { apply: "report" } });

    const held = await project.pass("up", "--yes");
    expect(held).toMatchObject({ code: 2, result: "held", applied: [] });
    expect(await dataOf("settings")).toEqual({ colour: "blue" });
    expect(planOf(held, "ConfigMap", "settings").changes).toMatchObject([
      { action: "update", impact: "safe", fields: [{ path: "data.colour", from: "blue", to: "red", drift: true }] },
    ]);
    expect(planOf(held, "Secret", "api").changes[0]?.fields).toEqual([
      { path: "data.token", from: "[secret]", to: "[secret]", drift: true },
    ]);
    expect(planOf(held, "Deployment", "web").changes).toMatchObject([
      {
        impact: "disruptive",
        restarts: Object.keys(await project.uids("Pod")),
        fields: [{ path: "spec.template.spec.containers[0].env[0].value", from: "a", to: "b", drift: false }],
      },
    ]);
  });

  test("what is refused, rejected, foreign or awaiting approval is untouched, and stops nothing else", async () => {
    await project.configure({ "holdfast:policy": { apply: "safe" } });
    await project.kubectl("create", "configmap", "theirs", "--from-literal", "owner=them");
    await project.write("theirs", configMap("theirs", { owner: "us" }));
    await project.write("claim", claim({ storageClassName: "fixed" }));
    await project.write("service", service(99_999));
    await project.remove("settings");
    const scaler = await project.kubectl("get", "hpa", "web", "--output", "jsonpath={.metadata.uid}");

    const plain = await project.pulumi("up", "--yes", "--skip-preview");
    expect(plain.code).not.toBe(0);
    expect(plain.output).toContain("Refused, and nothing was changed");
    expect(valuesOf(await project.get("Secret", "api"))).toEqual({ token: "edited-by-hand" });

    const outcome = await project.pass("up");
    expect(outcome).toMatchObject({ code: 1, failures: [], waiting: [`local/ConfigMap/${project.name}/settings`] });
    expect(planOf(outcome, "ConfigMap", "theirs").said).toContain("holdfast adopt");
    expect(planOf(outcome, "PersistentVolumeClaim", "files").said).toMatch(/"standard".*"fixed"/);
    expect(planOf(outcome, "Service", "web").said).toContain("between 1 and 65535");
    expect(await dataOf("theirs")).toEqual({ owner: "them" });
    expect(await dataOf("settings")).toEqual({ colour: "blue" });
    expect(await project.get("Service", "web")).toMatchObject({ spec: { ports: [{ port: 80 }] } });
    expect(valuesOf(await project.get("Secret", "api"))).toEqual({ token: TOKEN });
    // A new API version is a new Pulumi type, but the same object.
    expect(await project.kubectl("get", "hpa", "web", "--output", "jsonpath={.metadata.uid}")).toBe(scaler);
  });

  test("with approval a removed ConfigMap goes, and a removed claim stays", async () => {
    await project.write("service", service(80));
    await Promise.all([project.remove("claim"), project.remove("theirs")]);
    const outcome = await project.up("--yes");
    expect(planOf(outcome, "PersistentVolumeClaim", "files").changes).toMatchObject([
      { action: "keep", impact: "safe" },
    ]);
    expect(await project.uids("ConfigMap")).not.toHaveProperty("settings");
    expect(await project.uids("PersistentVolumeClaim")).toHaveProperty("files");

    const { code, output } = await project.pulumi("preview", "--refresh", "--expect-no-changes");
    expect(code, output).toBe(0);
  });

  test("a folder that is empty or gone deletes nothing", async () => {
    const folder = join(project.root, "stacks", project.name);
    await rename(folder, `${folder}-away`);
    expect(await project.holdfast("up", ["--yes"])).toMatchObject({ code: 1 });
    await mkdir(folder);
    for (const ran of [
      await project.holdfast("up", ["--yes"]),
      await project.pulumi("up", "--yes", "--skip-preview"),
    ]) {
      expect(ran.code).not.toBe(0);
      expect(ran.output).toContain("There are no manifests here");
    }
    await project.get("Deployment", "web");
    await rm(folder, { recursive: true });
  });

  test("destroy needs no manifests, asks first, and keeps the namespace with its claim", async () => {
    expect(await project.pass("destroy")).toMatchObject({ code: 2, applied: [] });
    await project.get("Service", "web");
    expect(await project.pass("destroy", "--yes")).toMatchObject({ code: 0, failures: [] });
    expect(await project.uids("Service")).toEqual({});
    expect(await project.uids("PersistentVolumeClaim")).toHaveProperty("files");
  });

  test("the secret was never in clear", async () => {
    const state = await project.storedState();
    expect(state).toContain("ciphertext");
    for (const form of [TOKEN, btoa(TOKEN), "edited-by-hand", btoa("edited-by-hand")]) {
      expect(state + project.transcript).not.toContain(form);
    }
  });
});
