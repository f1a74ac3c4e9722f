import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { afterEach, beforeEach, describe, expect, test } from "vitest";
import { z } from "zod";
import { refusal, warning } from "../../components/core/findings.ts";
import type { Format } from "../../components/core/format.ts";
import type { KubeObject } from "../../components/core/objects.ts";
import { metadataSchema, strictObject } from "../../components/kubernetes/schema/schema.ts";
import { formatProblem } from "../../components/manifests/problems.ts";
import { parseManifest, readManifests } from "../../components/manifests/read.ts";

const schema = strictObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: metadataSchema({ namespaced: true }),
  spec: strictObject({ replicas: z.int().min(0).default(1) }).prefault({}),
});
const broker: Format<z.output<typeof schema>> = {
  apiVersion: "example.com/v1",
  kind: "Broker",
  schema,
  render: () => [],
  check({ spec }) {
    if (spec.replicas > 9) return [refusal(["spec", "replicas"], "Too many.", "Use fewer.")];
    return spec.replicas === 2 ? [warning(["spec", "replicas"], "It is even.", "Use 3.")] : [];
  },
};

const object = (apiVersion: string, kind: string, name = "a") =>
  `apiVersion: ${apiVersion}\nkind: ${kind}\nmetadata:\n  name: ${name}\n`;
const configMap = (name: string) => object("v1", "ConfigMap", name);
const UNCHECKED = '  annotations: {holdfast.dev/unchecked: "true"}\n';

let folder: string;
beforeEach(async () => {
  folder = await mkdtemp(join(tmpdir(), "holdfast-read-"));
});
afterEach(() => rm(folder, { recursive: true }));

async function write(files: Record<string, string | Buffer>): Promise<void> {
  for (const [name, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content);
  }
}

async function read(paths = [folder]) {
  const { manifests, problems } = await readManifests(paths, [broker]);
  return {
    objects: manifests.map(({ manifest }) => manifest as KubeObject),
    names: manifests.map(({ manifest }) => manifest.metadata.name),
    problems: problems.map((problem) => formatProblem(problem).replaceAll(`${folder}/`, "")),
  };
}

async function readOne(content: string | Buffer) {
  await write({ "f.yaml": content });
  return read();
}

describe("files", () => {
  test("folders are read in order, without dotfiles and backups", async () => {
    await write({
      "z.yml": `\uFEFF${configMap("z").replaceAll("\n", "\r\n")}`,
      "sub/b.json": JSON.stringify({ apiVersion: "v1", kind: "ConfigMap", metadata: { name: "b" } }, null, "\t"),
      "a.yaml": `${configMap("a1")}---\n${configMap("a2")}`,
      ...Object.fromEntries(
        ["a.yaml~", "a.yaml.bak", "#a.yaml#", ".a.yaml", ".git/a.yaml", "README.md"].map((name) => [name, "]"]),
      ),
    });
    expect(await read()).toMatchObject({ names: ["a1", "a2", "b", "z"], problems: [] });
  });

  test("a mounted ConfigMap, a loop of links and a path given twice are each read once", async () => {
    await write({ "..2026_01_01/a.yaml": configMap("a") });
    await symlink("..2026_01_01", join(folder, "..data"));
    await symlink("..data/a.yaml", join(folder, "a.yaml"));
    await symlink(".", join(folder, "loop"));
    expect(await read([folder, join(folder, "a.yaml")])).toMatchObject({ names: ["a"], problems: [] });
  });

  test("what cannot be read is an error, never an absence", async () => {
    await write({ "a.yaml": configMap("a") });
    await symlink("gone", join(folder, "b.yaml"));
    await symlink("gone", join(folder, "shared"));
    await symlink("self.yaml", join(folder, "self.yaml"));
    expect((await read([folder, join(folder, "missing")])).problems).toEqual([
      expect.stringContaining("b.yaml: error: This is a symbolic link to something that does not exist."),
      expect.stringContaining("self.yaml: error: This cannot be read: too many symbolic links"),
      expect.stringContaining("shared: error: This is a symbolic link"),
      expect.stringContaining("missing: error: There is no such file or folder."),
    ]);
  });

  test.each([
    ["only comments", "# nothing\n", "There are no manifests here."],
    ["an empty List", "apiVersion: v1\nkind: List\nitems: []", "There are no manifests here."],
    ["a List without items", "apiVersion: v1\nkind: List\nitem: []", "A List needs a list of items."],
    ["a bare list", "- a", "This is not a manifest."],
    ["UTF-16", Buffer.from(`\uFEFF${configMap("a")}`, "utf16le"), "UTF-16"],
    ["too many bytes", "#".repeat(8 * 2 ** 20 + 1), "limit of 8 MiB"],
  ])("a file of %s is refused", async (_name, content, cause) => {
    expect((await readOne(content)).problems).toEqual([expect.stringContaining(cause)]);
  });
});

describe("problems", () => {
  test("all come at once, with file, line, field and fix", async () => {
    await write({
      "a.yaml": `${object("example.com/v1", "Broker")}spec:\n  replcas: 3\n  replicas: -1\n`,
      "b.yaml": `${configMap("b")}data:\n  port: 80\n`,
    });
    expect((await read()).problems).toEqual([
      'a.yaml:6:3: error: Broker a: spec.replcas: There is no such field.\n  Did you mean "replicas"?',
      "a.yaml:7:3: error: Broker a: spec.replicas: This is too small.\n  Use at least 0.",
      "b.yaml:6:3: error: ConfigMap b: data.port: This must be a string, not a number.\n  Put it in quotes.",
    ]);
  });

  test("a format's warning keeps the manifest, and its refusal does not", async () => {
    const withReplicas = (count: number) =>
      `${object("example.com/v1", "Broker", `r${count}`)}spec: {replicas: ${count}}\n`;
    expect(await readOne(`${withReplicas(2)}---\n${withReplicas(10)}`)).toMatchObject({
      names: ["r2"],
      problems: [expect.stringContaining("f.yaml:5:8: warning:"), expect.stringContaining("f.yaml:11:8: error:")],
    });
  });

  test.each([
    ["example.com.example.com/v1", "Broker", 'Did you mean "example.com/v1"?'],
    ["example.com/v2", "Broker", 'Did you mean "example.com/v1"?'],
    ["example.com/v1", "Brokr", 'Did you mean "Broker"?'],
    ["exampel.com/v1", "Brokr", 'Did you mean "Broker", with apiVersion "example.com/v1"?'],
    ["example.com/v1", "Exchange", "holdfast.dev/unchecked"],
    ["v1", "Configmap", 'Did you mean "ConfigMap"?'],
    ["v1", "Deployment", 'Did you mean "apps/v1"?'],
    ["app/v1", "Deployment", 'Did you mean "apps/v1"?'],
    ["extensions/v1beta1", "Ingress", 'Did you mean "networking.k8s.io/v1"?'],
    ["rbac.authorisation.k8s.io/v1", "Role", 'Did you mean "rbac.authorization.k8s.io/v1"?'],
  ])("%s %s is a mistake", async (apiVersion, kind, fix) => {
    expect(await readOne(object(apiVersion, kind))).toMatchObject({
      names: [],
      problems: [expect.stringContaining(fix)],
    });
  });

  test("a misspelt apiVersion key is named", async () => {
    const { problems } = await readOne(configMap("a").replace("apiVersion", "apiversion"));
    expect(problems).toEqual([
      expect.stringContaining('apiversion: There is no such field.\n  Did you mean "apiVersion"?'),
    ]);
  });

  test("two manifests for one object name both places, unless they agree", async () => {
    await write({ "a.yaml": configMap("a"), "b.yaml": `${configMap("a")}  namespace: default\n` });
    expect((await read()).problems).toEqual([]);
    await write({ "b.yaml": `${configMap("a")}data: {a: b}\n` });
    expect((await read()).problems).toEqual([expect.stringMatching(/^b.yaml:4:3: .* already declared at a.yaml:4, /)]);
  });

  test("no value of a Secret is repeated, even one that has become a key", async () => {
    const body = "data:\n  a: hunter2!\nstringData:\n  b: 22222\n  c: [hunter2]\npassword = hunter2: x\n";
    const { problems } = await readOne(object("v1", "Secret") + body);
    expect(problems).toHaveLength(4);
    expect(problems[0]).toContain("data.a: This is not base64.");
    expect(problems.join()).not.toMatch(/hunter2|22222/);
  });

  test("a flood of problems is cut short", async () => {
    const { problems } = await readOne(
      `${object("v1", "Pod")}spec: {containers: [{name: a, args: [${"1,".repeat(500)}]}]}`,
    );
    expect(problems).toHaveLength(101);
  });

  test("arguments given in code are checked the same way", () => {
    const given = { apiVersion: "example.com/v1", kind: "Broker", metadata: { name: "a", labels: undefined } };
    expect(parseManifest(given, broker)).toMatchObject({ manifest: { spec: { replicas: 1 } }, warnings: [] });
    expect(parseManifest({ ...given, spec: { replicas: 10 } }, broker)).toMatchObject({
      findings: [{ message: "Too many." }],
    });
  });
});

describe("plain objects", () => {
  test("scope decides the namespace, and the kind decides what is a name", async () => {
    const role = `${object("rbac.authorization.k8s.io/v1", "ClusterRole", "system:a")}  namespace: b\n`;
    const { objects } = await readOne(`${configMap("a")}---\n${role}`);
    expect(objects.map(({ metadata }) => metadata)).toEqual([
      { name: "a", namespace: "default" },
      { name: "system:a" },
    ]);
  });

  test("a custom resource passes through, even under a built-in kind's name", async () => {
    expect((await readOne(`${object("serving.knative.dev/v1", "Service")}spec: {cpu: 2000m}`)).objects).toEqual([
      { apiVersion: "serving.knative.dev/v1", kind: "Service", metadata: { name: "a" }, spec: { cpu: "2000m" } },
    ]);
  });

  test("an annotation lets newer fields and kinds through", async () => {
    expect((await readOne(`${configMap("a")}novelty: 1`)).problems).toEqual([
      expect.stringContaining("holdfast.dev/unchecked"),
    ]);
    expect(
      await readOne(`${configMap("a")}${UNCHECKED}novelty: 1\n---\n${object("apps/v1", "Novelty")}${UNCHECKED}`),
    ).toMatchObject({
      objects: [{ novelty: 1, metadata: { namespace: "default" } }, { kind: "Novelty" }],
      problems: [],
    });
  });

  test("a typed list gives its items their kind, and problems their lines", async () => {
    const list = "apiVersion: v1\nkind: ConfigMapList\nitems:\n  - metadata: {name: a}\n  - metadata: {name: B}\n";
    expect(await readOne(list)).toMatchObject({
      objects: [{ apiVersion: "v1", kind: "ConfigMap" }],
      problems: [expect.stringContaining("f.yaml:5:16: error: ConfigMap B: metadata.name:")],
    });
  });
});

describe("the output of kubectl get", () => {
  test("loses what the server wrote", async () => {
    const { objects, problems } = await read([join(import.meta.dirname, "fixtures/kubectl-get.yaml")]);
    expect(problems).toEqual([]);
    expect(objects).toHaveLength(6);
    expect(objects.filter((item) => "status" in item)).toEqual([]);
    expect(JSON.stringify(objects)).not.toMatch(/uid"|resourceVersion|finalizers|last-applied|"clusterIPs?"/);
    expect(objects[0]).toMatchObject({ spec: { ports: [{ nodePort: 30080 }] } });
  });

  const bound = '  annotations: {pv.kubernetes.io/bound-by-controller: "yes"}\n';
  test.each([
    ["Service", "spec: {clusterIP: 10.96.0.9}", { clusterIP: "10.96.0.9" }],
    ["Service", "  uid: u\nspec: {clusterIP: 10.96.0.9}", {}],
    ["Service", "  uid: u\nspec: {clusterIP: None}", { clusterIP: "None" }],
    ["PersistentVolumeClaim", "  uid: u\nspec: {volumeName: v}", { volumeName: "v" }],
    ["PersistentVolumeClaim", `  uid: u\n${bound}spec: {volumeName: v}`, {}],
    ["PersistentVolume", "  uid: u\nspec: {claimRef: {name: c, uid: x}}", { claimRef: { name: "c" } }],
  ])("keeps only what a person chose: %s %j", async (kind, rest, spec) => {
    expect((await readOne(object("v1", kind) + rest)).objects[0]?.spec).toEqual(spec);
  });

  test("a finalizer that a person wrote is dropped with a warning", async () => {
    expect(await readOne(`${configMap("a")}  finalizers: [example.com/x]`)).toMatchObject({
      names: ["a"],
      problems: [expect.stringContaining("warning: ConfigMap default/a: metadata.finalizers:")],
    });
  });
});
