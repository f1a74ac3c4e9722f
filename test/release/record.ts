/**
 * Records what a release writes, as `test/cluster/fixtures/<version>/`. In a running sandbox:
 *
 *     bin/holdfast sandbox exec --inside node test/release/record.ts
 *
 * HOLDFAST_TEST_CHECKOUT names a checkout of the release, if that is not this one.
 */
import { cp, mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { V1JobSpec } from "@kubernetes/client-node";
import { omit, omitBy, pick, pickBy } from "es-toolkit/object";
import { expect } from "vitest";
import { keyOf, type KubeObject, refOf } from "../../components/core/objects.ts";
import { EL_CARRO, expectRun, listBackups, onClaim } from "../support/backup.ts";
import { CHECKOUT, eventually, type TestProject } from "../support/project.ts";
import { configMap, TestService } from "../support/service.ts";
import { filesOf, programFor } from "./manifests.ts";
import { EDGE_KUBECONFIG, FIXTURES, type Live, objectsOf, openStage, packState, RECORDS, type Stage } from "./stage.ts";

const MADE_KINDS = {
  ConfigMap: "v1",
  Secret: "v1",
  Job: "batch/v1",
  VolumeSnapshot: "snapshot.storage.k8s.io/v1",
  Backup: EL_CARRO,
};

async function applyEnvironment(project: TestProject): Promise<void> {
  const clusters = { local: { context: "sandbox" }, edge: { context: "sandbox", kubeconfig: EDGE_KUBECONFIG } };
  await project.configure({ "holdfast:clusters": clusters });
  for (const [stem, manifests] of Object.entries(filesOf(project.name))) await project.write(stem, ...manifests);
  await project.up();
  await eventually(async () => expect((await fetch(`http://tc.${project.name}.svc:8111/`)).status).toBe(200));
}

async function applyProgram(project: TestProject, namespace: string): Promise<void> {
  await rm(join(project.root, "stacks", project.name), { recursive: true });
  await writeFile(join(project.root, "stacks/index.ts"), programFor(namespace));
  await project.pulumi("stack", "init");
  const { code, output } = await project.pulumi("up", "--yes", "--skip-preview");
  expect(code, output).toBe(0);
}

/** Leaves a history with an approval in it, a plan that waits, and a pause. */
async function serve(project: TestProject): Promise<void> {
  for (const name of ["approved", "held", "kept"]) await project.write(name, configMap(name, { a: "1" }));
  const service = await TestService.start(project);
  await service.reaches(project, "Converged");
  await project.remove("approved");
  await service.request(project, `plans/${(await service.reaches(project, "Held")).heldPlan}/approve`);
  await service.reaches(project, "Converged");
  await project.remove("held");
  await service.reaches(project, "Held");
  await service.request(project, "pause");
  await service.reaches(project, "Paused");
  await service.stop();
}

async function backUp(project: TestProject): Promise<Live["backups"]> {
  const cronJobs = Object.keys(await project.uids("CronJob")).filter((name) => !name.endsWith("-drill"));
  for (const cronJob of [...cronJobs, "secrets-cron"]) await expectRun(project, cronJob);
  const backups: Live["backups"] = {};
  for (const { metadata } of filesOf(project.name).backups!.filter(({ kind }) => kind !== "Secret"))
    backups[metadata.name] = (await listBackups(project, metadata.name)).map(({ name }) => name);
  return backups;
}

/** Without what the API server gave it. */
function asCreated(live: KubeObject): KubeObject {
  const { apiVersion, kind } = live;
  const metadata = pick(live.metadata, ["name", "namespace", "labels", "annotations"]);
  if (kind !== "Job") return { ...omit(live, ["status"]), apiVersion, kind, metadata };
  const { selector: _selector, template, ...spec } = live.spec as V1JobSpec;
  return { apiVersion, kind, metadata, spec: { ...spec, template: { spec: template.spec } } };
}

async function objectsBesideState({ projects }: Stage): Promise<Pick<Live, "patches" | "objects">> {
  const { cluster, name: namespace } = projects.environment;
  const stored = [...(await objectsOf(projects.environment)), ...(await objectsOf(projects.program))];
  const patches: KubeObject[] = [];
  for (const { object } of stored.filter(({ onEdge }) => !onEdge)) {
    const { apiVersion, kind, ...named } = refOf(object);
    const live = (await cluster.get(refOf(object)))!;
    const annotations = pickBy(live.metadata.annotations ?? {}, (_value, key) => key.startsWith("memory."));
    const data = kind === "ConfigMap" && !object.data ? live.data : undefined;
    if (data || Object.keys(annotations).length > 0)
      patches.push({ apiVersion, kind, metadata: { ...named, annotations } as KubeObject["metadata"], data });
  }
  const keys = new Set(stored.map(({ object }) => keyOf(refOf(object))));
  const isOurs = ({ metadata }: KubeObject) =>
    "holdfast.dev/run" in (metadata.labels ?? {}) || "holdfast.dev/ledger" in (metadata.labels ?? {});
  const objects: KubeObject[] = [];
  for (const [kind, apiVersion] of Object.entries(MADE_KINDS)) {
    const all = await cluster.list({ apiVersion, kind, namespace });
    objects.push(...all.filter((each) => isOurs(each) && !keys.has(keyOf(refOf(each)))).map(asCreated));
  }
  return { patches, objects };
}

async function filesOnClaims(project: TestProject): Promise<Live["files"]> {
  const files: Live["files"] = {};
  for (const claim of Object.keys(await project.uids("PersistentVolumeClaim")).filter((name) =>
    name.endsWith("-backups"),
  )) {
    const printed = await onClaim(
      project,
      claim,
      'cd /v; for file in *; do echo "$file $(base64 <"$file" | tr -d "\\n")"; done',
    );
    files[claim] = Object.fromEntries(printed.split("\n").map((line) => line.split(" ") as [string, string]));
  }
  return files;
}

async function save(project: TestProject, folder: string): Promise<void> {
  await cp(join(project.root, "stacks"), join(folder, "stacks"), { recursive: true });
  await writeFile(join(folder, "state.json.br"), packState((await project.pulumi("stack", "export")).stdout));
}

const { version } = JSON.parse(await readFile(join(CHECKOUT, "package.json"), "utf8")) as { version: string };
const folder = join(FIXTURES, version);
// It fails if the release has been recorded: a recording is never changed.
await mkdir(folder);
const stage = await openStage(version);
try {
  const { environment, program, service } = stage.projects;
  await applyEnvironment(environment);
  await applyProgram(program, environment.name);
  await serve(service);
  const live: Live = {
    backups: await backUp(environment),
    ...(await objectsBesideState(stage)),
    files: await filesOnClaims(environment),
    definitions: JSON.parse(await stage.definitions()),
    google: Object.values(
      omitBy((await stage.google.set()).stored, (_value, name) => name.includes("/operations/")),
    ) as Live["google"],
  };
  await writeFile(join(folder, "live.json"), JSON.stringify(live, undefined, 1));
  for (const [role, project] of Object.entries(stage.projects)) await save(project, join(folder, role));
  await cp(join(service.root, RECORDS), join(folder, "records"), { recursive: true });
} catch (error) {
  await rm(folder, { recursive: true });
  throw error;
} finally {
  await stage.close();
}
