/** Pure. */
import { pick } from "es-toolkit/object";
import { condition, type Health } from "../../core/health.ts";
import type { Resource } from "./google/api.ts";
import { busyWith } from "./steps.ts";

const SHOWN =
  "state uid clusterType databaseVersion instanceType ipAddress publicIpAddress outboundPublicIpAddresses databaseRoles createTime updateTime".split(
    " ",
  );

export function healthOf(name: string, live: Resource | undefined, isStopped = false): Health {
  if (!live) {
    const summary = `${name} does not exist`;
    return { state: "Unhealthy", summary, conditions: [condition("Ready", false, "Missing", summary)] };
  }
  // A user has no state.
  const { state = "READY", reconciling = false } = live;
  const busy = busyWith(live);
  const facts = Object.entries(pick(live, SHOWN)).map(([key, value]) => [key, [value].flat().join(", ")] as const);
  const details: Record<string, string> = { externalRef: name, ...Object.fromEntries(facts) };
  const { clusterType, instanceType, databaseVersion, ipAddress, publicIpAddress } = details;
  const isReady = state === "READY";
  // A stop that was asked for is no failure.
  const isAsAsked = isReady || (isStopped && state === "STOPPED");
  return {
    state: busy ? "Progressing" : isAsAsked ? "Healthy" : "Unhealthy",
    summary:
      busy ??
      [state, clusterType, instanceType, databaseVersion, ipAddress, publicIpAddress].filter(Boolean).join(", "),
    conditions: [
      condition("Ready", isReady, isReady ? "Ready" : "NotReady", isReady ? "" : state),
      condition("Reconciling", reconciling, reconciling ? "OperationRunning" : "Idle"),
    ],
    details,
  };
}
