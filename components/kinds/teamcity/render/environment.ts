/** The server's variables. Their order is the operator's: another order would restart an adopted node. */
import type { V1EnvVar } from "@kubernetes/client-node";
import type { TeamCityManifest, TeamCityNode } from "../schema/index.ts";
import { heapOf } from "./heap.ts";
import { DATA_PATH, NODE_ID_PROPERTY, RESPONSIBILITIES_PROPERTY, SERVER_OPTS } from "./names.ts";
import { hasPerNodePaths } from "./settings.ts";
import { withoutRepeats } from "./variables.ts";

export const DATABASE_KEYS = {
  TEAMCITY_DB_USER: "connectionProperties.user",
  TEAMCITY_DB_PASSWORD: "connectionProperties.password",
  TEAMCITY_DB_URL: "connectionUrl",
};

const inByteOrder = ([a]: [string, string], [b]: [string, string]) => Buffer.compare(Buffer.from(a), Buffer.from(b));

function serverOptionsOf(manifest: TeamCityManifest, { name, spec }: TeamCityNode, data: string): string[] {
  return [
    "-XX:+HeapDumpOnOutOfMemoryError",
    "-XX:+DisableExplicitGC",
    `-XX:HeapDumpPath=${data}/memoryDumps/${name}`,
    `-D${NODE_ID_PROPERTY}=${name}`,
    "-Dteamcity.server.rootURL=http://$(POD_NAME).$(POD_NAMESPACE)",
    ...(spec.responsibilities.length > 0 ? [`-D${RESPONSIBILITIES_PROPERTY}=${spec.responsibilities.join(",")}`] : []),
    ...(hasPerNodePaths(manifest) ? [`-Dteamcity.node.data.path=${data}/nodes/${name}`] : []),
    ...Object.entries(manifest.spec.startupPropertiesConfig)
      .sort(inByteOrder)
      .map(([key, value]) => `-D${key}=${value}`),
  ];
}

/** Those that come before the node's own, which can therefore hide them. `data` is the data directory. */
export function generatedVariablesOf(
  manifest: TeamCityManifest,
  node: TeamCityNode,
  data = manifest.spec.dataDirVolumeClaim.volumeMount.mountPath,
): V1EnvVar[] {
  const heap = heapOf(manifest.spec.xmxPercentage, node.spec.requests.memory ?? "0");
  const fromField = (fieldPath: string) => ({ fieldRef: { apiVersion: "v1", fieldPath } });
  return [
    { name: "POD_NAME", valueFrom: fromField("metadata.name") },
    { name: "POD_NAMESPACE", valueFrom: fromField("metadata.namespace") },
    { name: DATA_PATH, value: data },
    { name: "TEAMCITY_LOGS_PATH", value: hasPerNodePaths(manifest) ? `${data}/logs/${node.name}` : `${data}/logs` },
    { name: "TEAMCITY_SERVER_MEM_OPTS", value: `-Xmx${heap.text}` },
    { name: SERVER_OPTS, value: serverOptionsOf(manifest, node, data).join(" ") },
  ];
}

/** Those that come after the node's own. */
export function databaseVariablesOf({ spec }: TeamCityManifest): V1EnvVar[] {
  const { secret } = spec.databaseSecret;
  if (secret === undefined) return [];
  return Object.entries(DATABASE_KEYS).map(([name, key]) => ({
    name,
    valueFrom: { secretKeyRef: { name: secret, key } },
  }));
}

export function environmentOf(manifest: TeamCityManifest, node: TeamCityNode, data?: string): V1EnvVar[] {
  return withoutRepeats([
    ...generatedVariablesOf(manifest, node, data),
    ...node.spec.env,
    ...databaseVariablesOf(manifest),
  ]);
}
