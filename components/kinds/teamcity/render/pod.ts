import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import type { TeamCityManifest, TeamCityNode } from "../schema/index.ts";
import { environmentOf } from "./environment.ts";
import { readyPathBeside, SERVER_CONTAINER } from "./names.ts";
import { claimsOf, hasStrictReadiness } from "./settings.ts";

function renderServer(manifest: TeamCityManifest, node: TeamCityNode): V1Container {
  const { image, TeamCityServerPort, readinessEndpoint, healthEndpoint } = manifest.spec;
  const readiness = hasStrictReadiness(manifest)
    ? { ...readinessEndpoint, path: readyPathBeside(readinessEndpoint.path) }
    : readinessEndpoint;
  return {
    name: SERVER_CONTAINER,
    image,
    imagePullPolicy: "IfNotPresent",
    // The protocol is half of the key by which server-side apply merges ports.
    ports: [{ ...TeamCityServerPort, protocol: TeamCityServerPort.protocol || "TCP" }],
    env: environmentOf(manifest, node),
    resources: { requests: node.spec.requests, limits: node.spec.limits },
    volumeMounts: claimsOf(manifest).map(({ volumeMount }) => volumeMount),
    lifecycle: { preStop: { exec: { command: ["/bin/sh", "-c", "/opt/teamcity/bin/shutdown.sh"] } } },
    livenessProbe: { ...node.spec.livenessProbeSettings, httpGet: readinessEndpoint },
    readinessProbe: { ...node.spec.readinessProbeSettings, httpGet: readiness },
    startupProbe: { ...node.spec.startupProbeSettings, httpGet: healthEndpoint },
  };
}

export function renderPod(manifest: TeamCityManifest, node: TeamCityNode): V1PodSpec {
  return {
    initContainers: node.spec.initContainers,
    containers: [renderServer(manifest, node)],
    volumes: claimsOf(manifest).map(({ name, volumeMount }) => ({
      name: volumeMount.name,
      persistentVolumeClaim: { claimName: name },
    })),
    nodeSelector: node.spec.nodeSelector,
    // The operator's pods have an empty one, which is not the same template as none.
    affinity: node.spec.affinity ?? {},
    tolerations: node.spec.tolerations,
    securityContext: node.spec.podSecurityContext,
    serviceAccountName: manifest.spec.serviceAccount.name,
    imagePullSecrets: manifest.spec.imagePullSecrets,
  };
}
