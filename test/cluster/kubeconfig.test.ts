/** Kubeconfigs that kubectl reads, against the real API server. */
import { once } from "node:events";
import { chmod, mkdir, readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { type AddressInfo, connect } from "node:net";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { ClusterClient } from "../../components/kubernetes/client/cluster.ts";
import { TestProject } from "../support/project.ts";
import { configMap, dataOf } from "../support/service.ts";

let project: TestProject;
let folder: string;
let server: { server: string; "certificate-authority": string };
let token: string;

async function save(name: string, content: object | string): Promise<string> {
  await writeFile(join(folder, name), typeof content === "string" ? content : stringify(content));
  return join(folder, name);
}
const configOf = (user: object, cluster: object = {}) => ({
  clusters: [{ name: "c", cluster: { ...server, ...cluster } }],
  users: [{ name: "u", user }],
  contexts: [{ name: "own", context: { cluster: "c", user: "u" } }],
});
const clientOf = async (config: object) =>
  new ClusterClient({ kubeconfig: await save("config", config), context: "own" });
const read = (client: ClusterClient) => client.get({ apiVersion: "v1", kind: "Namespace", name: project.name });

/** It notes what it is told, and gives the token in the file `token`. */
async function plugin(
  script = `echo "{\\"apiVersion\\":\\"client.authentication.k8s.io/v1\\",\\"kind\\":\\"ExecCredential\\",\\"status\\":{\\"token\\":\\"$(cat token)\\"}}"`,
) {
  await Promise.all([save("calls", ""), save("token", token)]);
  await chmod(
    await save("plugin", `#!/bin/sh\ncd "$(dirname "$0")"\necho "$KUBERNETES_EXEC_INFO" >> calls\n${script}\n`),
    0o755,
  );
  return {
    exec: {
      apiVersion: "client.authentication.k8s.io/v1",
      command: "./plugin",
      interactiveMode: "Never",
      provideClusterInfo: true,
    },
  };
}
const calls = async () =>
  (await readFile(join(folder, "calls"), "utf8"))
    .trim()
    .split("\n")
    .map((line): unknown => JSON.parse(line));

beforeAll(async () => {
  project = await TestProject.create("kubeconfig");
  await mkdir((folder = join(project.root, "kube")));
  await project.kubectl("create", "namespace", project.name);
  await project.kubectl("create", "serviceaccount", "person");
  await project.kubectl(
    "create",
    "clusterrolebinding",
    project.name,
    "--clusterrole=cluster-admin",
    `--serviceaccount=${project.name}:person`,
  );
  project.cleanUps.push(() => project.kubectl("delete", "clusterrolebinding", project.name));
  token = await project.kubectl("create", "token", "person");
  const { clusters } = parse(await project.kubectl("config", "view", "--raw", "--flatten")) as {
    clusters: [{ cluster: Record<string, string> }];
  };
  await save("ca.crt", atob(clusters[0].cluster["certificate-authority-data"]!));
  server = { server: clusters[0].cluster.server!, "certificate-authority": "ca.crt" };
});
afterAll(() => project.dispose());

test("several files, with missing, empty, repeated and incomplete parts, serve kubectl and a pass alike", async () => {
  const { clusters, users, contexts } = configOf(await plugin());
  const unused = { clusters: [{ name: "half", cluster: {} }], contexts: [{ name: "half", context: {} }] };
  const files = [
    join(folder, "missing"),
    await save("empty", ""),
    await save("first", { contexts: [...contexts, ...unused.contexts], clusters: [...unused.clusters, ...clusters] }),
    await save("second", { users, clusters: [{ name: "c", cluster: { server: "https://overruled.invalid" } }] }),
  ];
  const env = { KUBECONFIG: files.join(":") };
  await execa("kubectl", ["--context=own", "get", "namespace", project.name], { env });
  await project.configure({ "holdfast:clusters": { local: { context: "own" } } });
  await project.write("a", configMap("a", { a: "1" }));
  const { code, output } = await project.holdfast("up", [], env);
  expect([code, await dataOf(project, "a")], output).toEqual([0, { a: "1" }]);
});

test("a plugin is told what kubectl tells it, runs once for many requests, and again after a 401", async () => {
  const client = await clientOf(configOf(await plugin()));
  await save("token", "revoked");
  await expect(read(client)).rejects.toThrow("401");
  await Promise.all([save("calls", ""), save("token", token)]);
  expect(await Promise.all([1, 2, 3, 4].map(() => read(client)))).toMatchObject(Array(4).fill({ kind: "Namespace" }));

  await execa("kubectl", [`--kubeconfig=${join(folder, "config")}`, "--context=own", "get", "namespace", project.name]);
  const [ours, theirs, ...more] = (await calls()) as { spec: { cluster: object } }[];
  expect([ours, more]).toMatchObject([
    { ...theirs, spec: { interactive: false, cluster: { server: server.server } } },
    [],
  ]);
});

test.each([
  ["echo Log in first >&2; exit 1", "failed: Log in first"],
  ["sleep 40", "gave no answer in 30 s"],
  ["echo hunter2", "printed no ExecCredential)"],
])("a plugin that does not work is named: %s", async (script, said) => {
  await expect(read(await clientOf(configOf(await plugin(script))))).rejects.toThrow(`plugin ${said}`);
});

test("`proxy-url` carries the requests", async () => {
  const asked: string[] = [];
  const proxy = createServer().on("connect", ({ url }, socket) => {
    asked.push(url!);
    const { hostname, port } = new URL(server.server);
    const upstream = connect(Number(port), hostname, () => socket.write("HTTP/1.1 200 OK\r\n\r\n"));
    socket
      .on("error", () => {})
      .pipe(upstream.on("error", () => {}))
      .pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const client = await clientOf(
    configOf({ token }, { "proxy-url": `http://127.0.0.1:${(proxy.address() as AddressInfo).port}` }),
  );
  expect([(await read(client))?.kind, asked[0]]).toEqual(["Namespace", new URL(server.server).host]);
});
