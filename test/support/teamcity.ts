/** A small TeamCity named `tc`, on the sandbox's stand-in image, and clients for it. */
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Pod } from "@kubernetes/client-node";
import { expect } from "vitest";
import type { KubeObject } from "../../components/core/objects.ts";
import { teamCityFormat } from "../../components/kinds/teamcity/format.ts";
import { FINALIZER, podNameOf, UPDATE_POLICY_ANNOTATION } from "../../components/kinds/teamcity/render/names.ts";
import { layDown } from "./operator.ts";
import { eventually, options, type TestProject } from "./project.ts";

export const [FIRST, BUGFIX, MAJOR] = ["2025.07.1", "2025.07.2", "2026.1.1"] as const;
export const TOKEN = "an-administrators-token";
export const SKIP_SETUP = { "teamcity.startup.maintenance": "false" };

const quickly = { initialDelaySeconds: 1, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 120 };

export function node(name: string, spec: object = {}) {
  const probes = { startupProbeSettings: quickly, readinessProbeSettings: { ...quickly, failureThreshold: 2 } };
  const env = { STANDIN_START_SECONDS: "3", STANDIN_TOKEN: TOKEN };
  return { name, spec: { requests: { memory: "1Gi" }, env, ...probes, ...spec } };
}

export function claim(name: string, mountPath: string, spec: object = {}) {
  const size = { resources: { requests: { storage: "1Gi" } } };
  return { name, volumeMount: { name, mountPath }, spec: { accessModes: ["ReadWriteMany"], ...size, ...spec } };
}

export function teamCity(version: string, spec: object = {}, annotations: Record<string, string> = {}): KubeObject {
  return {
    apiVersion: "jetbrains.com/v1beta1",
    kind: "TeamCity",
    metadata: { name: "tc", annotations },
    spec: {
      image: `jetbrains/teamcity-server:${version}`,
      mainNode: node("main"),
      dataDirVolumeClaim: claim("data", "/storage"),
      databaseSecret: { secret: "database" },
      serviceList: [{ name: "tc", spec: { selector: { "app.kubernetes.io/name": "tc" }, ports: [{ port: 8111 }] } }],
      ...spec,
    },
  };
}

/** Annotations for an upgrade that no client notices, with more `holdfast.dev/` options. */
export function zeroDowntime(more: Record<string, string> = {}): Record<string, string> {
  return {
    [UPDATE_POLICY_ANNOTATION]: "zero-downtime",
    ...options({ "strict-readiness": "true", ...more }).annotations,
  };
}

const secret = (name: string, stringData: object) => ({
  apiVersion: "v1",
  kind: "Secret",
  metadata: { name },
  stringData,
});

export const SECRETS: KubeObject[] = [
  secret("database", {
    connectionUrl: "jdbc:none",
    "connectionProperties.user": "tc",
    "connectionProperties.password": "unused",
  }),
  secret("token", { token: TOKEN }),
];

export function inNode(project: TestProject, name: string, ...command: string[]): Promise<string> {
  return project.kubectl("exec", podNameOf(name), "--", ...command);
}

/** Asks one node, whether or not a Service lists it. */
export async function askNode(project: TestProject, name: string, path: string, method = "GET"): Promise<Response> {
  const { status } = await project.get<V1Pod>("Pod", podNameOf(name));
  return fetch(`http://${status?.podIP}:8111${path}`, { method });
}

/** As an administrator does it: with the token from the log. */
export function confirmUpgrade(project: TestProject): Promise<void> {
  return eventually(async () => {
    const log = await inNode(project, "main", "cat", "/storage/logs/teamcity-server.log");
    const token = [...log.matchAll(/^Authentication token: (\d+)/gm)].at(-1)?.[1];
    // The pod of the former version may still be there, and answers 200 to anything.
    expect(token).toBeDefined();
    expect((await askNode(project, "main", `/mnt/do/upgrade?token=${token}`, "POST")).status).toBe(200);
  });
}

/** Asks through the Service ten times a second, on a new connection each time, with one retry. */
export function keepPolling(project: TestProject) {
  const state = { stopped: false, requests: 0, retries: 0 };
  const [answers, gaps] = [new Set<string>(), [] as string[]];
  async function ask(): Promise<void> {
    const request = { headers: { connection: "close" }, signal: AbortSignal.timeout(5_000) };
    const response = await fetch(`http://tc.${project.name}.svc:8111/`, request);
    if (!response.ok) return void gaps.push(await response.text());
    const { nodeId, version } = (await response.json()) as Record<string, string>;
    answers.add(`${nodeId} ${version}`);
  }
  const running = (async () => {
    for (; !state.stopped; state.requests++) {
      await ask()
        .catch(() => (state.retries++, ask()))
        .catch((error: Error) => gaps.push(String(error.cause ?? error)));
      await sleep(100);
    }
  })();
  async function stop(): Promise<void> {
    state.stopped = true;
    await running;
  }

  return {
    [Symbol.asyncDispose]: stop,
    /** Stops, and gives each node and version that answered, in the order of their first answers. */
    async expectNoGap(): Promise<string[]> {
      await stop();
      console.info(`${state.requests} requests, ${state.retries} retried, ${gaps.length} failed.`);
      expect(gaps).toEqual([]);
      return [...answers];
    },
  };
}

/** Runs `resource` as the operator would have, which makes no Service for a node's root URL. */
export async function runAsOperator(project: TestProject, resource: KubeObject): Promise<void> {
  const serverNames = (object: KubeObject) => ({
    ...object,
    metadata: { ...object.metadata, namespace: project.name },
  });
  const children = teamCityFormat
    .render(teamCityFormat.schema.parse(serverNames(resource)))
    .filter(({ kind, metadata }) => kind !== "Service" || !metadata.name.endsWith("-0"));
  const sets = children.filter(({ kind }) => kind === "StatefulSet");
  await project.kubectl("create", "namespace", project.name);
  await project.cluster.create(serverNames(SECRETS[0]!));
  await layDown(project, serverNames(resource), FINALIZER, () => children);
  for (const { metadata } of sets)
    await project.kubectl("rollout", "status", `statefulset/${metadata.name}`, "--timeout=120s");
  for (const { metadata } of sets)
    await eventually(async () => expect((await askNode(project, metadata.name, "/")).status).toBe(200));
}
