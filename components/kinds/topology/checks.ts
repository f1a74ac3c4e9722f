/** Refusals that need the manifest and nothing live. */
import { type Finding, refusal } from "../../core/findings.ts";
import type { BaseSpec } from "./schema.ts";

export function checkReference({ rabbitmqClusterReference: { name, connectionSecret } }: BaseSpec): Finding[] {
  const field = ["spec", "rabbitmqClusterReference"];
  const fix = "Give the name of a RabbitmqCluster in the same Kubernetes cluster.";
  if (connectionSecret !== undefined) {
    const message = "This is not supported: holdfast reaches brokers only through the Kubernetes API server.";
    return [refusal([...field, "connectionSecret"], message, fix)];
  }
  return name ? [] : [refusal(field, "It names no cluster.", fix)];
}
