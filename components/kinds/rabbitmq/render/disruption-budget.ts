import type { V1PodDisruptionBudget } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { childMetadata, selectorOf } from "./metadata.ts";
import { namesOf } from "./names.ts";

export function renderDisruptionBudget(manifest: RabbitmqManifest): Rendered<V1PodDisruptionBudget> {
  const { name } = manifest.metadata;
  return {
    apiVersion: "policy/v1",
    kind: "PodDisruptionBudget",
    metadata: childMetadata(manifest, namesOf(name).disruptionBudget),
    spec: { maxUnavailable: 1, selector: { matchLabels: selectorOf(name) } },
  };
}
