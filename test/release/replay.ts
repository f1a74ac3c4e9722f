/** Puts back what a release left. No code of holdfast's kinds takes part, so today's cannot hide a difference. */
import { cp, readFile, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { refOf } from "../../components/core/objects.ts";
import type { Google } from "../support/alloydb.ts";
import { onClaim } from "../support/backup.ts";
import { eventually, type TestProject } from "../support/project.ts";
import { FIXTURES, type Live, objectsOf, RECORDS, type Stage, unpackState } from "./stage.ts";

async function importStack(project: TestProject, folder: string, { edge }: Stage): Promise<void> {
  await rm(join(project.root, "stacks"), { recursive: true });
  await cp(join(folder, "stacks"), join(project.root, "stacks"), { recursive: true });
  await writeFile(join(project.root, "state.json"), unpackState(await readFile(join(folder, "state.json.br"))));
  await project.pulumi("stack", "init");
  const { code, output } = await project.pulumi("stack", "import", "--file", "state.json");
  expect(code, output).toBe(0);
  for (const { object, onEdge } of await objectsOf(project)) await (onEdge ? edge : project.cluster).apply(object);
}

async function fillGoogle(google: Google, resources: Live["google"]): Promise<void> {
  for (const resource of resources) {
    const [collection = "", id = ""] = String(resource.name).split("/").slice(-2);
    const clusterName = String(resource.clusterName).replace(/^projects\/\d+/, `projects/${google.project}`);
    const body = collection === "backups" ? { ...resource, clusterName } : resource;
    await google.byHand("POST", dirname(String(resource.name)), { [`${collection.slice(0, -1)}Id`]: id }, body);
  }
}

/** State names claims and databases by uid, which neither Kubernetes nor Google lets a recording choose. */
async function giveUids(project: TestProject, { projects: { environment }, google }: Stage): Promise<void> {
  const state = JSON.parse((await project.pulumi("stack", "export")).stdout) as {
    deployment: { resources: { type: string; id: string; outputs?: { uid?: string; metadata?: { uid?: string } } }[] };
  };
  const uids = await environment.uids("ConfigMap");
  const claims = await environment.uids("PersistentVolumeClaim");
  for (const { type, id, outputs } of state.deployment.resources) {
    const live = type.endsWith(":PersistentVolumeClaim") ? claims : type.endsWith(":ConfigMap") ? uids : {};
    if (outputs?.metadata?.uid) outputs.metadata.uid = live[id.split("/").at(-1)!] ?? outputs.metadata.uid;
    if (outputs?.uid) outputs.uid = (await google.api.get(id))?.uid;
  }
  await writeFile(join(project.root, "state.json"), JSON.stringify(state));
  const { code, output } = await project.pulumi("stack", "import", "--file", "state.json");
  expect(code, output).toBe(0);
}

export async function replay(version: string, stage: Stage): Promise<Live> {
  const folder = join(FIXTURES, version);
  const live = JSON.parse(await readFile(join(folder, "live.json"), "utf8")) as Live;
  const { environment, service } = stage.projects;
  for (const [role, project] of Object.entries(stage.projects)) await importStack(project, join(folder, role), stage);
  await cp(join(folder, "records"), join(service.root, RECORDS), { recursive: true });
  for (const patch of live.patches) await environment.cluster.patch(refOf(patch), patch);
  for (const object of live.objects) await environment.cluster.create(object);
  await fillGoogle(stage.google, live.google);
  for (const [claim, files] of Object.entries(live.files)) {
    const script = Object.entries(files).map(([name, content]) => `echo ${content} | base64 -d >/v/${name}`);
    await onClaim(environment, claim, script.join("\n"));
  }
  for (const set of Object.keys(await environment.uids("StatefulSet")))
    await environment.kubectl("rollout", "status", `statefulset/${set}`);
  await eventually(() => stage.definitions(live.definitions));
  for (const project of [environment, stage.projects.program]) await giveUids(project, stage);
  return live;
}
