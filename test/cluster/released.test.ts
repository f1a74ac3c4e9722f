/**
 * Stacks as releases left them. To add this release's, run this file with HOLDFAST_RECORD_RELEASE=1 and commit the new
 * folder. A recorded one is never changed.
 */
import { readdirSync } from "node:fs";
import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { pickBy } from "es-toolkit/object";
import { expect, onTestFinished, test } from "vitest";
import { type KubeObject, refOf } from "../../components/kubernetes/objects.ts";
import manifest from "../../package.json" with { type: "json" };
import { TestProject } from "../support/project.ts";
import { rabbitmq } from "../support/rabbitmq.ts";
import { configMap, nodePort } from "../support/service.ts";
import { FIRST, SKIP_SETUP, teamCity } from "../support/teamcity.ts";

const FIXTURES = join(import.meta.dirname, "fixtures");
const OBJECT = /^kubernetes:/;

interface Exported {
  deployment: { resources: { type: string; inputs?: KubeObject }[] };
}

/** What steps wrote on an object, which state does not have. */
type Notes = { object: KubeObject; annotations: Record<string, string> }[];

const nameOf = (version: string) => `release-${version.replaceAll(".", "-")}`;

async function objectsOf(project: TestProject): Promise<KubeObject[]> {
  const { stdout } = await project.pulumi("stack", "export", "--show-secrets");
  const open = (_key: string, value: { plaintext?: string } | null) =>
    value?.plaintext ? (JSON.parse(value.plaintext) as unknown) : value;
  return (JSON.parse(stdout, open) as Exported).deployment.resources.flatMap(({ type, inputs }) =>
    OBJECT.test(type) ? inputs! : [],
  );
}

async function record(): Promise<void> {
  const project = await TestProject.named(nameOf(manifest.version));
  const login = {
    apiVersion: "v1",
    kind: "Secret",
    metadata: { name: "login" },
    stringData: { password: "of-a-fixture" },
  };
  const spec = { name: "orders", type: "quorum", durable: true, rabbitmqClusterReference: { name: "r" } };
  const queue = { apiVersion: "rabbitmq.com/v1beta1", kind: "Queue", metadata: { name: "orders" }, spec };
  await project.write(
    "all",
    configMap("settings", { a: "1" }),
    nodePort("web"),
    login,
    rabbitmq(),
    queue,
    teamCity(FIRST, { databaseSecret: undefined, startupPropertiesConfig: SKIP_SETUP }),
  );
  await project.up();
  const notes: Notes = [];
  for (const {
    apiVersion,
    kind,
    metadata: { name, namespace },
  } of await objectsOf(project)) {
    const object = { apiVersion, kind, metadata: { name, namespace } };
    const annotations = pickBy((await project.cluster.get(refOf(object)))?.metadata.annotations ?? {}, (_value, key) =>
      key.startsWith("memory."),
    );
    if (Object.keys(annotations).length > 0) notes.push({ object, annotations: annotations as Record<string, string> });
  }
  const folder = join(FIXTURES, manifest.version);
  await mkdir(folder, { recursive: true });
  await cp(join(project.root, "stacks"), join(folder, "stacks"), {
    recursive: true,
    filter: (path) => !path.endsWith(".ts"),
  });
  await writeFile(
    join(folder, "state.json"),
    JSON.stringify(JSON.parse((await project.pulumi("stack", "export")).stdout)),
  );
  await writeFile(join(folder, "notes.json"), JSON.stringify(notes));
  await project.pulumi("stack", "rm", "--yes", "--force");
  await project.dispose();
}

if (process.env.HOLDFAST_RECORD_RELEASE) await record();

test.each(process.env.HOLDFAST_RECORD_RELEASE ? [] : readdirSync(FIXTURES))(
  "a stack of release %s previews with no change",
  async (version) => {
    const [project, folder] = [await TestProject.named(nameOf(version)), join(FIXTURES, version)];
    onTestFinished(async () => void (await project.pulumi("stack", "rm", "--yes", "--force"), await project.dispose()));
    await cp(join(folder, "stacks"), join(project.root, "stacks"), { recursive: true });
    await project.pulumi("stack", "init");
    const imported = await project.pulumi("stack", "import", "--file", join(folder, "state.json"));
    expect(imported.code, imported.output).toBe(0);
    for (const object of await objectsOf(project)) await project.cluster.apply(object);
    for (const { object, annotations } of JSON.parse(await readFile(join(folder, "notes.json"), "utf8")) as Notes) {
      await project.cluster.patch(refOf(object), { metadata: { annotations } });
    }
    for (const set of Object.keys(await project.uids("StatefulSet")))
      await project.kubectl("rollout", "status", `statefulset/${set}`);

    // The volumes are new, so the queue is missing. Nothing else may change, not even in Pulumi's own records.
    const { plan } = await project.up();
    const changed = plan.manifests.filter(({ state }) => state !== "unchanged");
    expect(changed.map(({ label, changes }) => [label, changes.map(({ action }) => action)])).toEqual([
      [`Queue ${project.name}/orders`, ["run"]],
    ]);
    expect(plan.hasOtherWork).toBe(false);
    await project.expectNothingToDo();
  },
);
