import type { V1Probe } from "@kubernetes/client-node";
import { tagOf } from "../../../kubernetes/workloads/images.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { LEGACY_PROBE } from "../switches.ts";
import { isBefore, versionOf } from "../version.ts";
import { configuredValue, tlsOf } from "./settings.ts";

const TIMING = { initialDelaySeconds: 10, timeoutSeconds: 5, periodSeconds: 10 };
const REACHED_SIZE = `[[ "true" == "$(rabbitmqctl eval 'rabbit_nodes:reached_target_cluster_size().')" ]]`;

/**
 * Whether the image is certainly too old for the HTTP check. `4.2` and `latest` get the benefit of the doubt: a cluster
 * that the operator runs on such a tag has the HTTP probe, or else the legacy annotation, and must not restart.
 */
function lacksHttpCheck(image: string): boolean {
  const version = versionOf(image);
  return version ? isBefore(version, { major: 4, minor: 2, patch: 4 }) : /^3(-|$)/.test(tagOf(image) ?? "");
}

export function readinessProbe(manifest: RabbitmqManifest): V1Probe {
  const port = tlsOf(manifest).only ? "amqps" : "amqp";
  return { tcpSocket: { port }, ...TIMING, successThreshold: 1, failureThreshold: 3 };
}

export function startupProbe(manifest: RabbitmqManifest, image: string): V1Probe {
  const timing = { ...TIMING, failureThreshold: 30 };
  if (manifest.metadata.annotations?.[LEGACY_PROBE] !== undefined || lacksHttpCheck(image)) {
    return { exec: { command: ["/bin/bash", "-c", REACHED_SIZE] }, ...timing };
  }
  const prefix = configuredValue(manifest, "management.path_prefix") ?? "";
  const path = `/${prefix}/api/health/checks/reached-target-cluster-size`.replace(/\/+/g, "/");
  const { only } = tlsOf(manifest);
  return {
    httpGet: { path, port: only ? "management-tls" : "management", scheme: only ? "HTTPS" : "HTTP" },
    ...timing,
  };
}
