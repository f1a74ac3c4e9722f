/** Topology manifests for the cluster named `r`. */
import type { Plan } from "../../automation/plan/plan.ts";
import type { KubeObject } from "../../components/core/objects.ts";

export const EVERYTHING = { configure: ".*", write: ".*", read: ".*" };

export function topology(kind: string, name: string, spec: object = {}): KubeObject {
  const full = { rabbitmqClusterReference: { name: "r" }, ...spec };
  return { apiVersion: "rabbitmq.com/v1beta1", kind, metadata: { name }, spec: full };
}

/** By `Kind name`, what each destructive manifest of a plan puts at stake. */
export function stakesOf({ plan }: { plan: Plan }): Record<string, string> {
  return Object.fromEntries(
    plan.manifests
      .filter(({ impact }) => impact === "destructive")
      .map(({ label, changes }) => [
        label.replace(/ .*\//, " "),
        changes.flatMap(({ stake }) => stake ?? []).join("\n"),
      ]),
  );
}
