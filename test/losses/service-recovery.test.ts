/** The service after kills. Its API server is behind a proxy, so that other tests can share the real one. */
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { isEngine, isWorker, processesWith, signal } from "../support/processes.ts";
import type { TestProject } from "../support/project.ts";
import { behindProxy, newProject } from "../support/service-projects.ts";
import { configMap, TestService } from "../support/service.ts";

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
