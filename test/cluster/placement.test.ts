/** Three real API servers: a and c have no node, and local is the sandbox's own. The tests run in order. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { V1ConfigMap, V1Deployment } from "@kubernetes/client-node";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { EnvironmentStatus } from "../../automation/commands/status.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { valuesOf } from "../../components/core/secrets.ts";
import { ClusterClient } from "../../components/kubernetes/client/cluster.ts";
import { ControlPlane } from "../../sandbox/control-planes.ts";
import { eventually, options, TestProject } from "../support/project.ts";
import { deployment } from "../support/service.ts";

const planes = { a: new ControlPlane(), c: new ControlPlane() };
type Name = keyof typeof planes | "local";
let project: TestProject;

const at = (name: keyof typeof planes, more = {}) => ({
  context: "sandbox",
  kubeconfig: planes[name].kubeconfig,
  labels: { edge: "yes" },
  ...more,
});
const configure = (clusters: object) =>
  project.configure({ "holdfast:clusters": { local: { context: "sandbox" }, ...clusters } });
const clusterOf = (name: Name) => (name === "local" ? project.cluster : new ClusterClient(at(name)));
const read = <Body>(name: Name, kind: string, object: string) => clusterOf(name).get<Body>(project.ref(kind, object));
const valueOn = async (name: Name) => (await read<V1ConfigMap>(name, "ConfigMap", "settings"))?.data?.value;
const versionOn = async (name: Name) =>
  (await read<V1Deployment>(name, "Deployment", "web"))?.spec?.template.metadata?.labels?.version;

const wrapped = (kind: string, name: string, clusters: string[], template: object): KubeObject => ({
  apiVersion: "clusters.verrazzano.io/v1alpha1",
  kind: `MultiCluster${kind}`,
  metadata: { name },
  spec: { placement: { clusters: clusters.map((each) => ({ name: each })) }, template },
});
const settings = (value: string, clusters = ["a", "local", "c"]) =>
  project.write(
    "settings",
    wrapped("ConfigMap", "settings", clusters, { metadata: { name: "ignored" }, data: { value } }),
  );

/** In three stages: a, local, c. Only local can run a pod. */
function web(version: string, image = "busybox:stable", more = {}): Promise<void> {
  const overrides = `local: {spec: {replicas: 1, template: {spec: {containers: [{name: web, image: "${image}"}]}}}}`;
  const container = { name: "web", image: "busybox:stable", imagePullPolicy: "Never", command: ["sleep", "3600"] };
  const template = {
    metadata: { labels: { app: "web", version } },
    spec: { terminationGracePeriodSeconds: 1, containers: [container] },
  };
  return project.write("web", {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: {
      name: "web",
      ...options({ placement: "a, local, c", stages: "a; local", overrides, timeout: "40s", ...more }),
    },
    spec: { replicas: 0, strategy: { type: "Recreate" }, selector: { matchLabels: { app: "web" } }, template },
  });
}

async function placed(label: string) {
  const { stdout } = await project.holdfast("status", ["--json"]);
  const { environments } = JSON.parse(stdout) as { environments: EnvironmentStatus[] };
  const found = environments[0]!.placements.find((each) => each.label === label.replace(" ", ` ${project.name}/`))!;
  return { ...found, on: Object.fromEntries(found.clusters.map((each) => [each.name, each])) };
}

async function storedUrns(): Promise<string[]> {
  const { deployment } = JSON.parse((await project.pulumi("stack", "export")).stdout) as {
    deployment: { resources: { urn: string }[] };
  };
  return deployment.resources.map(({ urn }) => urn).toSorted();
}

beforeAll(async () => {
  project = await TestProject.create("placed");
  await Promise.all(Object.values(planes).map((plane) => plane.start()));
  await configure({ a: at("a"), c: at("c") });
  await project.write("namespace", {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name: project.name, ...options({ placement: "!absent" }) },
  });
});
afterAll(async () => {
  await Promise.all(Object.values(planes).map((plane) => plane.stop()));
  await project.dispose();
});

test("each manifest reaches its clusters and no other, with its overrides", async () => {
  await settings("one");
  await project.write("token", wrapped("Secret", "token", ["c"], { stringData: { token: "placed-Secret-4711" } }));
  await web("1");
  await project.up();
  expect(await Promise.all((["a", "local", "c"] as const).map(valueOn))).toEqual(["one", "one", "one"]);
  expect((await read("a", "ConfigMap", "settings"))?.metadata.labels).toEqual({ "verrazzano-managed": "true" });
  expect(valuesOf(await read("c", "Secret", "token"))).toEqual({ token: "placed-Secret-4711" });
  expect(await read("a", "Secret", "token")).toBeUndefined();
  expect((await read<V1Deployment>("local", "Deployment", "web"))?.status?.readyReplicas).toBe(1);
  expect((await project.holdfast("status")).stdout).toMatch(/Secret \S+token +Succeeded +- +Succeeded +-$/m);
  expect((await project.storedState()) + project.transcript).not.toContain("placed-Secret-4711");
});

test("a failure in the second stage leaves the third untouched, under plain pulumi too, and a corrected manifest finishes", async () => {
  const { resourceVersion } = (await read("c", "Deployment", "web"))!.metadata;
  await web("2", "absent:1");
  const outcome = await project.pass("up");
  expect(outcome.code, outcome.output).toBe(1);
  expect(Object.values(outcome.stopped)).toEqual([expect.stringContaining("not healthy on local")]);
  expect([await versionOn("a"), await versionOn("local")]).toEqual(["2", "2"]);
  expect((await placed("Deployment web")).on).toMatchObject({
    a: { state: "Succeeded" },
    c: { state: "Pending", message: "waits for local" },
  });
  const plain = await project.pulumi("up", "--yes", "--skip-preview");
  expect(plain.output).toContain("not healthy on local");
  expect((await read("c", "Deployment", "web"))?.metadata.resourceVersion).toBe(resourceVersion);

  await web("2", "busybox:stable", { soak: "3s" });
  expect((await project.up()).output).toContain("it soaks on a, local for 3 s");
  expect(await versionOn("c")).toBe("2");
});

test("P1, P2: a frozen cluster loses nothing, holds only its later stages, and is not Succeeded", async () => {
  const before = await storedUrns();
  planes.a.freeze();
  await settings("two");
  await web("3");
  const outcome = await project.pass("up", "--yes");
  expect(outcome.code, outcome.output).toBe(1);
  expect([await valueOn("local"), await valueOn("c")]).toEqual(["two", "two"]);
  expect([await versionOn("local"), await versionOn("c")]).toEqual(["2", "2"]);
  expect(await storedUrns()).toEqual(before);
  expect(await placed("ConfigMap settings")).toMatchObject({
    state: "Failed",
    on: { a: { message: expect.stringContaining("not answered") }, c: { state: "Succeeded" } },
  });

  planes.a.thaw();
  const { a, c } = (await placed("ConfigMap settings")).on;
  expect(a).toMatchObject({ state: "Pending", wanted: c!.revision });
  expect(a!.revision).not.toBe(c!.revision);
  await web("2");
});

test("P1: so do bad credentials and a missing kubeconfig, and the errors clear when they are back", async () => {
  const before = await storedUrns();
  const configs = await Promise.all([planes.a, planes.c].map(({ kubeconfig }) => readFile(kubeconfig, "utf8")));
  await writeFile(planes.a.kubeconfig, configs[0]!.replace(/token: .*/, "token: wrong"));
  await project.run("rm", [planes.c.kubeconfig]);
  await settings("three");
  const outcome = await project.pass("up", "--yes");
  expect(outcome.code, outcome.output).toBe(1);
  expect(outcome.failures).toEqual([]);
  expect(await valueOn("local")).toBe("three");
  expect(await storedUrns()).toEqual(before);

  await writeFile(planes.a.kubeconfig, configs[0]!);
  await writeFile(planes.c.kubeconfig, configs[1]!);
  await project.up();
  expect([await valueOn("a"), await valueOn("c")]).toEqual(["three", "three"]);
});

test("two names for one cluster are caught before any write", async () => {
  await configure({ a: at("a"), c: at("c"), twin: at("a") });
  await settings("never", ["a", "twin", "local", "c"]);
  const { code, output } = await project.holdfast("up", ["--yes"]);
  expect([code, output]).toEqual([1, expect.stringContaining("a and twin are one cluster")]);
  expect(await valueOn("local")).toBe("three");
});

test("P3: a new name, address and kubeconfig replace nothing", async () => {
  const uids = () =>
    Promise.all(
      [read("a", "ConfigMap", "settings"), read("a", "Deployment", "web")].map(
        async (each) => (await each)?.metadata.uid,
      ),
    );
  const before = await uids();
  await planes.a.stop();
  const stale = await readFile(planes.a.kubeconfig, "utf8");
  await planes.a.start();
  const [fresh, kubeconfig] = [await readFile(planes.a.kubeconfig, "utf8"), join(project.root, "moved.yaml")];
  await writeFile(kubeconfig, fresh);
  await writeFile(planes.a.kubeconfig, stale);

  await configure({ a2: at("a", { kubeconfig }), c: at("c") });
  await settings("three", ["a2", "local", "c"]);
  await web("2", "busybox:stable", { placement: "a2, local, c", stages: "a2; local" });
  const { plan } = await project.up();
  expect(plan.manifests.filter(({ state }) => state === "removed")).toEqual([]);
  await writeFile(planes.a.kubeconfig, fresh);
  expect(await uids()).toEqual(before);
  expect((await storedUrns()).filter((urn) => /::a(\/|$)/.test(urn))).toEqual([]);
});

test("a removal follows its stages, with their soak", async () => {
  const staged = options({ placement: "a2, c", stages: "a2", soak: "4s" });
  await project.write("worker", { ...deployment("worker", 0), metadata: { name: "worker", ...staged } });
  await project.up();
  await project.remove("worker");
  const { output } = await project.up();
  expect(output).toMatch(/worker on a2: deleted.*it soaks on a2 for 4 s.*worker on c: deleted/s);
  await eventually(async () => expect(await read("c", "Deployment", "worker")).toBeUndefined(), 30);
});

test("leaving a placement needs approval, and removes only what is in state", async () => {
  await clusterOf("c").create({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { name: "theirs", namespace: project.name },
  });
  await web("2", "busybox:stable", { placement: "a2, local", stages: "a2" });
  expect((await project.pass("up")).code).toBe(2);
  expect(await versionOn("c")).toBe("2");
  await project.up("--yes");
  await eventually(async () => expect(await versionOn("c")).toBeUndefined(), 30);
  expect(await read("c", "ConfigMap", "theirs")).toBeDefined();
});

test("a cluster that is gone for good stays in state until it is forgotten", async () => {
  await planes.a.stop();
  expect((await project.holdfast("forget", ["a2", "--yes"])).output).toContain("is still placed on a2");
  await configure({ c: at("c") });
  await settings("three", ["local", "c"]);
  await project.remove("web");
  const outcome = await project.pass("up", "--yes");
  expect([outcome.code, outcome.output]).toEqual([1, expect.stringContaining(`holdfast forget ${project.name} a2`)]);
  expect((await project.holdfast("forget", ["a2", "--yes"])).code, project.transcript).toBe(0);
  expect((await storedUrns()).filter((urn) => urn.includes("::a2"))).toEqual([]);
  expect(await versionOn("local"), "its removal waited for the stage that is gone").toBe("2");
  await project.up("--yes");
  await project.expectNothingToDo();
});
