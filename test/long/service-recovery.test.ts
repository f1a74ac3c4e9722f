/** The service after kills, and beside environments that hang or are broken. */
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { startApiProxy } from "../support/api-proxy.ts";
import { isEngine, isWorker, processesWith, signal } from "../support/processes.ts";
import { eventually, TestProject } from "../support/project.ts";
import { configMap, dataOf, TestService } from "../support/service.ts";

async function newProject(purpose: string): Promise<TestProject> {
  const project = await TestProject.create(purpose);
  onTestFinished(() => project.dispose());
  await project.write("settings", configMap("settings", { colour: "red" }));
  return project;
}

async function behindProxy(project: TestProject) {
  const proxy = await startApiProxy(project);
  await project.configure({ "holdfast:clusters": { local: { context: "proxy", kubeconfig: proxy.kubeconfig } } });
  return proxy;
}

async function pendingOperations(project: TestProject): Promise<unknown[]> {
  const { deployment } = JSON.parse((await project.pulumi("stack", "export")).stdout) as {
    deployment: { pending_operations?: unknown[] };
  };
  return deployment.pending_operations ?? [];
}

test("L3 and L4: recovers from kills in the middle of a create, stops cleanly, and waits for a person", async () => {
  const project = await newProject("recovery");
  const proxy = await behindProxy(project);
  let service = await TestService.start(project);
  await service.reaches(project, "Converged");
  /** Resolves when the object exists and its creator has not been told. */
  async function midCreate(name: string, start?: () => unknown) {
    const held = proxy.withholdAnswer(name);
    await project.write(name, configMap(name, { a: "1" }));
    start?.();
    await held.written;
    return { release: held.release, uid: (await project.get("ConfigMap", name)).metadata.uid };
  }
  const story = async () =>
    (await service.history(project)).flatMap(({ message, lines }) => [message, ...lines]).join("\n");

  const { uid } = await midCreate("first");
  await service.kill();
  expect(await pendingOperations(project)).toHaveLength(1);
  service = await TestService.start(project);
  await service.reaches(project, "Converged");
  expect(await story()).toMatch(/Removed the lock of an update that was killed.*Settled 1 create.*It was cut short/s);
  expect([(await project.uids("ConfigMap")).first, await pendingOperations(project)]).toEqual([uid, []]);

  for (const [name, isVictim] of Object.entries({ engine: isEngine, worker: isWorker })) {
    const made = await midCreate(name);
    signal(service.processes().filter(isVictim));
    await service.reaches(project, "Converged", ({ counts }) =>
      expect(counts.manifests).toBe(name === "engine" ? 4 : 5),
    );
    expect([(await project.uids("ConfigMap"))[name], await pendingOperations(project)]).toEqual([made.uid, []]);
    expect(service.processes().filter(({ args }) => args[0]?.includes("pulumi"))).toEqual([]);
  }

  const last = await midCreate("last");
  const stopped = service.stop();
  await sleep(1_000);
  last.release();
  expect([await stopped, service.processes(), await pendingOperations(project)]).toEqual([0, [], []]);

  // The person's update can take the lock only if the service left none.
  let person: ReturnType<TestProject["run"]> | undefined;
  const up = ["up", "--yes", "--skip-preview", "--stack", project.name];
  const byHand = await midCreate("by-hand", () => (person = project.run("pulumi", up, { PERSON: project.name })));
  const [{ pid } = { pid: 0 }] = processesWith(`PERSON=${project.name}`).filter(isEngine);
  service = await TestService.start(project);
  await service.reaches(project, "Waiting", ({ message }) => expect(message).toContain(`(pid ${pid})`));
  await service.passAfter(project, async () => {});
  expect(await service.metric("holdfast_pulumi_processes_total", '"cancel"')).toBe(0);
  byHand.release();
  expect((await person)?.code).toBe(0);
  await service.reaches(project, "Converged");
  await project.expectNothingToDo();
});

test("L5: deadlines free the workers from two hung environments, and three others converge", async () => {
  const project = await newProject("a-hung");
  const hung = [project, await project.sibling("b-hung")];
  const proxies = await Promise.all(hung.map(behindProxy));
  for (const proxy of proxies) proxy.mode = "stalled";
  const service = await TestService.start(project, ["--workers=2", "--deadline=45s", "--grace=2s"]);
  await eventually(async () => expect(service.logs.filter(({ msg }) => msg === "a pass started")).toHaveLength(2));
  const well = await Promise.all(["c", "d", "e"].map((purpose) => project.sibling(purpose)));

  for (const each of well) await service.reaches(each, "Converged", undefined, 400);
  const ends = service.logs.filter(({ msg }) => msg === "a pass ended").slice(0, 2);
  expect(ends.map(({ environment }) => String(environment)).toSorted()).toEqual(hung.map(({ name }) => name));
  expect(ends.map(({ detail }) => detail)).toEqual(hung.map(() => expect.stringContaining("at its deadline of 45 s")));
  for (const proxy of proxies) Object.assign(proxy, { mode: "open" }).endWatches("destroy");
  for (const each of hung) await service.reaches(each, "Converged", undefined, 300);
});

test("L6: a program that throws and a malformed kubeconfig harm no other environment, and heal without a restart", async () => {
  const project = await newProject("well");
  const [throwing, garbled] = [await project.sibling("throwing"), await project.sibling("garbled")];
  const [program, kubeconfig] = [join(project.root, "stacks/index.ts"), join(project.root, "kubeconfig")];
  const sound = await readFile(program, "utf8");
  await writeFile(program, `${sound}if (getStack() === "${throwing.name}") throw new Error("a bug of the user's");\n`);
  await writeFile(kubeconfig, "users:\n- token: hunter2\n   bad: [");
  await garbled.configure({ "holdfast:clusters": { local: { context: "sandbox", kubeconfig } } });
  const service = await TestService.start(project);

  await service.reaches(project, "Converged");
  await eventually(async () => {
    expect(await service.detail(throwing)).toMatchObject({
      state: "Failed",
      message: expect.stringContaining("a bug of the user's"),
    });
    expect(await service.detail(garbled)).toMatchObject({
      state: "Failed",
      message: expect.stringContaining("The kubeconfig cannot be read"),
    });
  });
  await service.passAfter(project, () => project.write("settings", configMap("settings", { colour: "green" })));
  expect(await dataOf(project, "settings")).toEqual({ colour: "green" });

  await writeFile(program, sound);
  await writeFile(kubeconfig, await readFile(process.env.KUBECONFIG!));
  for (const each of [throwing, garbled, project]) await service.reaches(each, "Converged");
  expect(service.output).not.toContain("hunter2");
});
