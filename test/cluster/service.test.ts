/** The loop, from outside: one service, one environment, and what people and controllers do to it. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Deployment, V1Service } from "@kubernetes/client-node";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type ApiProxy, startApiProxy } from "../support/api-proxy.ts";
import { eventually, TestProject } from "../support/project.ts";
import { configMap, dataOf, deployment, editData, listen, nodePort, TestService, TOKENS } from "../support/service.ts";

const RULES = [{ apiGroups: [""], resources: ["pods"], verbs: ["get"] }];

const app = (replicas: number) => [
  deployment("web", replicas),
  nodePort("web"),
  configMap("contested", { owner: "us" }),
  { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", metadata: { name: "reader" }, rules: RULES },
  { apiVersion: "v1", kind: "Secret", metadata: { name: "login" }, stringData: { password: "first-password" } },
];

let project: TestProject;
let service: TestService;
let proxy: ApiProxy;
const notifications: string[] = [];

const setPolicy = (policy: object) =>
  service.passAfter(project, () => project.configure({ "holdfast:policy": policy }));
const save = (data: Record<string, string>) =>
  service.passAfter(project, () => project.write("settings", configMap("settings", data)));
const expectSettings = (data: object) =>
  eventually(async () => expect(await dataOf(project, "settings")).toEqual(data));
const instantRepairs = () => service.metric("holdfast_repair_seconds_count", '"instant"');

beforeAll(async () => {
  project = await TestProject.create("service");
  proxy = await startApiProxy(project);
  await project.configure({ "holdfast:clusters": { local: { context: "proxy", kubeconfig: proxy.kubeconfig } } });
  await project.write("settings", configMap("settings", { colour: "red" }));
  await project.write("old", configMap("old", { a: "1" }));
  await project.write("app", ...app(1));
  const hook = await listen(project, async (request, response) => {
    notifications.push(((await json(request)) as { text: string }).text);
    response.end("ok");
  });
  service = await TestService.start(project, ["--keep-updates=2"], { env: { HOLDFAST_NOTIFY_URL: hook } });
  await service.reaches(project, "Converged", ({ counts }) =>
    expect(counts).toMatchObject({ manifests: 8, healthy: 8 }),
  );
});
afterAll(() => project.dispose());

describe("under the policy safe", () => {
  test("its own writes, a pod's status, a label and a save that changes nothing start no Pulumi process", async () => {
    const before = await service.enginesRun(project);
    await project.kubectl("delete", "pods", "--all");
    await project.kubectl("label", "configmap", "settings", "team=shop");
    const file = project.fileOf("settings");
    await service.passAfter(project, async () => writeFile(file, `# A comment.\n${await readFile(file, "utf8")}`));
    await project.kubectl("rollout", "status", "deployment/web");
    await service.reaches(project, "Converged");
    expect(await service.enginesRun(project)).toBe(before);
    expect((await service.history(project)).flatMap(({ causes = [] }) => causes)).toEqual(["files", "start"]);
  });

  test("puts harmless drift back without the engine, and a preview then finds nothing", async () => {
    const [engines, was] = [await service.enginesRun(project), await project.get<V1Service>("Service", "web")];
    await editData(project, "settings", { colour: "blue" });
    await project.kubectl("delete", "service", "web");
    await project.kubectl("scale", "deployment", "web", "--replicas=0");
    const rule = { op: "add", path: "/rules/-", value: { apiGroups: [""], resources: ["secrets"], verbs: ["*"] } };
    await project.kubectl("patch", "role", "reader", "--type=json", "--patch", JSON.stringify([rule]));

    await eventually(async () => expect(await instantRepairs()).toBe(4));
    const now = await project.get<V1Service>("Service", "web");
    expect(now.metadata.uid).not.toBe(was.metadata.uid);
    expect(now.spec).toEqual(was.spec);
    expect(await dataOf(project, "settings")).toEqual({ colour: "red" });
    expect((await project.get("Role", "reader")).rules).toEqual(RULES);
    expect((await project.get<V1Deployment>("Deployment", "web")).spec?.replicas).toBe(1);
    await service.reaches(project, "Converged");
    expect((await service.history(project))[0]?.lines.join("\n")).toContain("rules[1] (kubectl-patch)");
    expect(await service.enginesRun(project)).toBe(engines);
    const preview = await project.pulumi("preview", "--refresh", "--expect-no-changes");
    expect(preview.code, preview.output).toBe(0);
  });

  test("leaves a restart and a Secret to the engine, and shows no secret value", async () => {
    const before = await instantRepairs();
    await project.kubectl("patch", "secret", "login", "--patch", '{"stringData":{"password":"second-password"}}');
    const { drift } = await eventually(async () => {
      const detail = await service.detail(project);
      expect(detail.drift.map(({ object }) => object)).toContain(`Secret ${project.name}/login`);
      return detail;
    });
    await project.kubectl("set", "image", "deployment/web", "main=busybox:latest");
    await service.reaches(project, "Converged", async () => {
      expect((await project.get("Secret", "login")).data).toEqual({ password: btoa("first-password") });
      expect((await project.get<V1Deployment>("Deployment", "web")).spec?.template.spec?.containers[0]?.image).toBe(
        "busybox:stable",
      );
    });
    expect(await instantRepairs()).toBe(before);
    expect(await service.metric("holdfast_repair_seconds_count", '"pass"')).toBeGreaterThan(0);
    const records = await readFile(join(project.root, ".holdfast/service/records", `${project.name}.json`), "utf8");
    for (const secret of ["first-password", "second-password"].flatMap((text) => [text, btoa(text)])) {
      expect(JSON.stringify(drift) + records + service.output).not.toContain(secret);
    }
  });

  test("variables that were set by hand are in no plan, route, file or state", async () => {
    await project.kubectl("set", "env", "deployment/web", "DB_PASSWORD=planted-one", "API_TOKEN=planted-two");
    const { drift } = await service.reaches(project, "Drifted");
    expect(JSON.stringify(drift)).toContain("DB_PASSWORD");
    await project.holdfast("plan");
    await service.passAfter(project, () => project.write("app", ...app(2)));
    const records = await readFile(join(project.root, ".holdfast/service/records", `${project.name}.json`), "utf8");
    const all = [JSON.stringify(drift), records, service.output, project.transcript, await project.storedState()];
    expect(all.map((text) => text.includes("planted-"))).toEqual(all.map(() => false));
    await service.reaches(project, "Converged");
  });

  test("reports a sidecar with its manager, which the engine cannot see", async () => {
    const engines = await service.enginesRun(project);
    const patch = (containers: object[]) =>
      project.kubectl(
        "patch",
        "deployment",
        "web",
        "--field-manager=injector",
        "--patch",
        JSON.stringify({ spec: { template: { spec: { containers } } } }),
      );
    await patch([{ name: "proxy", image: "busybox:stable", command: ["sleep", "3600"] }]);
    const { drift } = await service.reaches(project, "Drifted");
    expect(drift).toMatchObject([
      { fields: [{ path: "spec.template.spec.containers[name=proxy]", added: true, manager: "injector" }] },
    ]);
    await patch([{ name: "proxy", $patch: "delete" }]);
    await service.reaches(project, "Converged");
    expect(await service.enginesRun(project)).toBe(engines);
  });

  test("backs off from a controller that keeps changing a field back, and names it", async () => {
    const before = await instantRepairs();
    const patch = (owner: string) =>
      project.kubectl(
        "patch",
        "configmap",
        "contested",
        "--field-manager=rival",
        "--patch",
        JSON.stringify({ data: { owner } }),
      );
    const { drift, message } = await eventually(async () => {
      await patch("them");
      return service.reaches(project, "Drifted", ({ counts }) => expect(counts.fights).toBe(1), 0.6);
    });
    expect(drift).toMatchObject([{ fight: { manager: "rival" } }]);
    expect(message).toContain("rival keeps changing it back");
    expect([await dataOf(project, "contested"), await instantRepairs()]).toEqual([{ owner: "them" }, before + 5]);
    await service.reaches(project, "Converged");
    expect(await dataOf(project, "contested")).toEqual({ owner: "us" });
    await eventually(async () => expect(notifications.at(-1)).toContain("Converged"));
  });

  test("keeps the last good state under an invalid manifest, says so once, and goes on repairing it", async () => {
    const told = notifications.length;
    await writeFile(
      project.fileOf("settings"),
      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndta: {}\n",
    );
    const { message } = await service.reaches(project, "Invalid");
    expect(message).toContain(`stacks/${project.name}/settings.yaml:4:1`);
    await editData(project, "settings", { colour: "blue" });
    await expectSettings({ colour: "red" });
    await service.passAfter(project, () => service.request(project, "reconcile"));
    await eventually(async () => expect(notifications.length).toBeGreaterThan(told));

    // Only that manifest is targeted, and what is left out of the program stays.
    expect(await save({ colour: "green" })).toMatchObject({ result: "converged", detail: "Applied 1 manifest." });
    expect(await dataOf(project, "settings")).toEqual({ colour: "green" });
    await eventually(async () =>
      expect(notifications.slice(told).map((text) => /: (\w+)\./.exec(text)?.[1])).toEqual(["Invalid", "Converged"]),
    );
  });

  test("L2: an approval applies its own plan and no other, and a held manifest holds up nothing else", async () => {
    await service.passAfter(project, () => project.remove("old"));
    const first = (await service.reaches(project, "Held")).held!;
    expect(first.manifests).toMatchObject([{ label: `ConfigMap ${project.name}/old`, impact: "destructive" }]);
    await save({ colour: "yellow" });
    expect(await dataOf(project, "settings")).toEqual({ colour: "yellow" });
    expect((await service.reaches(project, "Held")).heldPlan).toBe(first.id);

    // While it is paused, the service still shows the first plan.
    const flags = ["--url", service.url];
    const cli = (command: string, ...args: string[]) =>
      project.holdfast(command, [...args, ...flags], { HOLDFAST_TOKEN: TOKENS.approve });
    expect((await cli("pause", "--reason", "an incident")).code).toBe(0);
    expect((await service.reaches(project, "Paused")).message).toBe("Paused by on-call: an incident");
    await project.remove("settings");
    await editData(project, "old", { a: "2" });
    expect(await cli("approve", first.id)).toMatchObject({ code: 1, output: expect.stringContaining("is paused") });
    expect((await project.holdfast("up", ["--yes"])).output).toContain("Paused by on-call: an incident.");
    // The pass that a resume starts has yet to find that the plan is another.
    expect(await service.request(project, "resume")).toBe(202);
    expect(await service.request(project, `plans/${first.id}/approve`)).toBe(202);
    await service.reaches(project, "Held", ({ approval }) => expect(approval?.state).toBe("dropped"));
    const second = (await service.reaches(project, "Held", ({ heldPlan }) => expect(heldPlan).not.toBe(first.id)))
      .held!;
    expect(Object.keys(await project.uids("ConfigMap"))).toEqual(expect.arrayContaining(["old", "settings"]));
    expect(await cli("approve", first.id)).toMatchObject({ code: 1, output: expect.stringContaining(second.id) });

    await save({ colour: "yellow" });
    await service.reaches(project, "Held", ({ heldPlan }) => expect(heldPlan).toBe(first.id));
    const approving = cli("approve", first.id);
    await eventually(async () =>
      expect((await service.detail(project)).message).toMatch(/which on-call approved, is being/),
    );
    expect(await approving).toMatchObject({ code: 0, stdout: expect.stringMatching(/is being applied|was applied/) });
    await service.reaches(project, "Converged", ({ approval }) => expect(approval?.state).toBe("applied"));
    expect(Object.keys(await project.uids("ConfigMap"))).not.toContain("old");
    expect((await service.history(project))[0]).toMatchObject({ type: "pass", by: "on-call", plan: first.id });
  });

  test("what was last applied of a manifest is put back while its edit is held", async () => {
    const guard = (ingress: object[]) => ({
      apiVersion: "networking.k8s.io/v1",
      kind: "NetworkPolicy",
      metadata: { name: "guard" },
      spec: { podSelector: { matchLabels: { app: "none" } }, policyTypes: ["Ingress"], ingress },
    });
    const narrow = [{ ports: [{ port: 80, protocol: "TCP" }] }];
    await service.passAfter(project, () => project.write("guard", guard(narrow)));
    await service.passAfter(project, () => project.write("guard", guard([{}])));
    await service.reaches(project, "Held");
    await project.kubectl("delete", "networkpolicy", "guard");
    await eventually(async () =>
      expect(await project.get("NetworkPolicy", "guard")).toMatchObject({ spec: { ingress: narrow } }),
    );
    await project.write("guard", guard(narrow));
    await service.reaches(project, "Converged");
  });

  test("keeps only the newest updates in the backend's history", async () => {
    const { stdout } = await project.pulumi("stack", "history", "--json");
    expect(JSON.parse(stdout)).toHaveLength(2);
  });

  test("instant repair never undoes a newer `pulumi up`", async () => {
    const elsewhere = await project.copy();
    await elsewhere.write("settings", configMap("settings", { colour: "by-hand" }));
    expect((await elsewhere.pulumi("up", "--yes", "--skip-preview")).code).toBe(0);
    const before = await instantRepairs();
    expect(await dataOf(project, "settings")).toEqual({ colour: "by-hand" });

    const pass = service.passAfter(project, () => editData(project, "settings", { colour: "drifted" }));
    await eventually(async () => expect((await service.detail(project)).running).toBeDefined());
    expect(await dataOf(project, "settings")).toEqual({ colour: "drifted" });
    expect(await pass).toMatchObject({ causes: ["drift"], result: "converged" });
    expect(await instantRepairs()).toBe(before);
    expect(await dataOf(project, "settings")).toEqual({ colour: "yellow" });
  });
});

describe("under the policies that apply nothing by themselves", () => {
  test("approve: drift waits for a person, until it is undone by hand", async () => {
    await setPolicy({ apply: "approve" });
    const before = await instantRepairs();
    await service.passAfter(project, () => editData(project, "settings", { colour: "blue" }));
    await service.reaches(project, "Held");
    expect([await dataOf(project, "settings"), await instantRepairs()]).toEqual([{ colour: "blue" }, before]);
    await editData(project, "settings", { colour: "yellow" });
    await service.reaches(project, "Converged");
  });

  test("L1, report: status names the object and the field, and cluster and state are untouched", async () => {
    await setPolicy({ apply: "report" });
    const state = await project.storedState();
    await service.passAfter(project, () => editData(project, "settings", { colour: "black" }));
    const { drift, heldPlan } = await service.reaches(project, "Drifted");
    const field = { path: "data.colour", from: "black", to: "yellow", manager: "kubectl-patch" };
    expect(drift).toMatchObject([{ object: `ConfigMap ${project.name}/settings`, fields: [field] }]);
    expect(await service.metric("holdfast_drifted_objects")).toBe(1);
    expect(await service.request(project, `plans/${heldPlan}/approve`)).toBe(409);
    expect([await dataOf(project, "settings"), await project.storedState()]).toEqual([{ colour: "black" }, state]);
  });

  test("a watch that is cut, or whose version has expired, misses no drift", async () => {
    // Paused, it runs no pass, so only a watch can find anything.
    await service.request(project, "pause");
    const expectSeen = (colour: string) =>
      service.reaches(project, "Paused", ({ drift }) => expect(drift[0]?.fields[0]?.from).toBe(colour));
    proxy.mode = "cut";
    proxy.endWatches("destroy");
    await editData(project, "settings", { colour: "while-cut" });
    await eventually(async () => expect(await service.metric("holdfast_broken_watches")).toBeGreaterThan(0));
    await expectSeen("black");
    proxy.mode = "open";
    await expectSeen("while-cut");
    await eventually(async () => expect(await service.metric("holdfast_broken_watches")).toBe(0));

    const gate = Promise.withResolvers<void>();
    Object.assign(proxy, { mode: "expired", gate: gate.promise }).endWatches("end");
    await editData(project, "settings", { colour: "while-expired" });
    await sleep(500);
    await expectSeen("while-cut");
    gate.resolve();
    await expectSeen("while-expired");
    expect(proxy.expired).toContain(`/api/v1/namespaces/${project.name}/configmaps`);
  });
});

test("stops on SIGTERM with nothing left running, and is still paused when it starts again", async () => {
  proxy.mode = "open";
  expect(await service.stop()).toBe(0);
  expect(service.processes()).toEqual([]);
  service = await TestService.start(project);
  await service.reaches(project, "Paused", ({ drift }) => expect(drift).toHaveLength(1));
  expect((await service.history(project)).filter(({ type }) => type === "approve")).toHaveLength(2);
});
