/** Small environments for the service to run, which go when their test ends. */
import { onTestFinished } from "vitest";
import { startApiProxy } from "./api-proxy.ts";
import { TestProject } from "./project.ts";
import { configMap } from "./service.ts";

export async function newProject(purpose: string): Promise<TestProject> {
  const project = await TestProject.create(purpose);
  onTestFinished(() => project.dispose());
  await project.write("settings", configMap("settings", { colour: "red" }));
  return project;
}

export async function behindProxy(project: TestProject) {
  const proxy = await startApiProxy(project);
  await project.configure({ "holdfast:clusters": { local: { context: "proxy", kubeconfig: proxy.kubeconfig } } });
  return proxy;
}
