/** Two replicas on PostgreSQL, each under a host name of its own, so that neither can see the other's processes. */
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { locateStack } from "../../automation/pulumi/backends/locate.ts";
import { openProject } from "../../automation/pulumi/project.ts";
import { type ApiProxy, startApiProxy } from "../support/api-proxy.ts";
import { startPostgres } from "../support/postgres.ts";
import { isEngine, signal } from "../support/processes.ts";
import { eventually, TestProject } from "../support/project.ts";
import { configMap, dataOf, editData, TestService } from "../support/service.ts";

let project: TestProject;
let proxy: ApiProxy;
const replicas = new Map<string, TestService>();
const writers = { most: 0, timer: undefined as NodeJS.Timeout | undefined };

async function startReplica(host: string): Promise<TestService> {
  const flags = [
    `--lease-namespace=${project.name}`,
    "--lease-context=sandbox",
    "--lease-duration=15s",
    `--data=data-${host}`,
  ];
  const through = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', host];
  return replicas.set(host, await TestService.start(project, flags, { through })).get(host)!;
}

async function midCreate(name: string): Promise<string> {
  const { written } = proxy.withholdAnswer(name);
  await project.write(name, configMap(name, { a: "1" }));
  await written;
  return (await project.get("ConfigMap", name)).metadata.uid;
}

const convergedOn = (host: string, manifests: number, asked = replicas.get(host)!) =>
  asked.reaches(project, "Converged", (detail) =>
    expect(detail).toMatchObject({ replica: expect.stringMatching(`^${host}-`), counts: { manifests } }),
  );

beforeAll(async () => {
  project = await TestProject.create("replicas");
  const postgres = await startPostgres();
  project.cleanUps.push(postgres.stop);
  vi.stubEnv("PULUMI_BACKEND_URL", postgres.url);
  proxy = await startApiProxy(project);
  await project.configure({ "holdfast:clusters": { local: { context: "proxy", kubeconfig: proxy.kubeconfig } } });
  await project.write("settings", configMap("settings", { colour: "red" }));
  await project.up();
  const engines = () => [...replicas.values()].flatMap((replica) => replica.processes().filter(isEngine));
  writers.timer = setInterval(() => (writers.most = Math.max(writers.most, engines().length)), 200);
});
afterAll(async () => {
  clearInterval(writers.timer);
  await project.dispose();
});

test("either replica shows an environment and takes orders, and its holder repairs it at once", async () => {
  const first = await startReplica("first");
  await convergedOn("first", 2);
  const second = await startReplica("second");
  await convergedOn("first", 2, second);
  expect(await first.passAfter(project, () => second.request(project, "reconcile"))).toMatchObject({
    causes: ["request"],
  });
  await convergedOn("first", 2);
  await editData(project, "settings", { colour: "blue" });
  await eventually(async () => expect(await first.metric("holdfast_repair_seconds_count", '"instant"')).toBe(1));
  expect([await dataOf(project, "settings"), await second.enginesRun(project)]).toEqual([{ colour: "red" }, 0]);
});

test("when one is killed in the middle of an update, the other finishes it", async () => {
  const stored = (await locateStack(await openProject(project.root), project.name))!;
  const uid = await midCreate("killed");
  await replicas.get("first")!.kill();
  expect(await stored.locks()).toMatchObject([{ host: "first" }]);
  await convergedOn("second", 3);
  const [recovery] = await replicas.get("second")!.history(project);
  expect(recovery?.lines.join("\n")).toMatch(/Removed the lock .* on first.*Settled 1 create/s);
  expect([(await project.uids("ConfigMap")).killed, await stored.locks()]).toEqual([uid, []]);
});

test("one that is frozen loses its Lease, and its update ends before the other's starts", async () => {
  const [second, third] = [replicas.get("second")!, await startReplica("third")];
  const uid = await midCreate("frozen");
  const service = second.processes().filter(({ pid }) => pid === second.pid);
  signal(service, "SIGSTOP");
  await convergedOn("third", 4);
  signal(service, "SIGCONT");
  await eventually(async () => expect(second.output).toContain("its Lease was lost"));
  await convergedOn("third", 4, second);
  expect([(await project.uids("ConfigMap")).frozen, writers.most]).toEqual([uid, 1]);

  expect(await third.stop()).toBe(0);
  await convergedOn("second", 4);
  await project.expectNothingToDo();
  expect([...replicas.values()].map(({ output }) => output).join("")).not.toContain("not-for-logs");
});
