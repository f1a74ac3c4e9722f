/** Whether the broker has what a manifest declares. How it differs is drift, and the plan's business. */
import type { Cluster } from "../../core/cluster.ts";
import { condition, type Health } from "../../core/health.ts";
import { labelOfAddress } from "./address.ts";
import type { Description, Lookup } from "./description.ts";
import { type NoSession, reach } from "./observe/reach.ts";
import { type BaseSpec, rabbitmqNameOf, type TopologyManifest } from "./schema.ts";

export async function health<Spec extends BaseSpec>(
  description: Description<Spec>,
  manifest: TopologyManifest<Spec>,
  cluster: Cluster,
): Promise<Health> {
  const session = await reach(cluster, rabbitmqNameOf(manifest));
  if (session.state !== "up") return withoutBroker(session);

  const lookup: Lookup = { live: (ref) => cluster.get(ref), declared: () => undefined, openEnded: false };
  const { login } = (await description.login?.(manifest, lookup)) ?? {};
  const subject = { spec: manifest.spec, login };
  const address = description.address(subject)!;
  const label = labelOfAddress(address);
  const details = login && { username: login.username };
  if (await description.read(session.api, address, subject)) {
    const conditions = [condition("Ready", true, "Declared")];
    return { state: "Healthy", summary: `the broker has ${label}`, conditions, details };
  }
  const summary = `the broker lacks ${label}`;
  return {
    state: "Unhealthy",
    summary,
    conditions: [condition("Ready", false, "Missing", summary)],
    details,
    needsPass: true,
  };
}

function withoutBroker({ state, why, hopeless }: NoSession): Health {
  const reason = { absent: "ClusterAbsent", stopped: "ScaledToZero", down: "BrokerUnreachable" }[state];
  return {
    // Scaling to zero is asked for, and a pass that does it has not failed.
    state: state === "stopped" ? "Healthy" : hopeless ? "Unhealthy" : "Progressing",
    summary: why,
    conditions: [condition("Ready", undefined, reason, why)],
  };
}
