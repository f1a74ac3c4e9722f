import type { V1Ingress } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { childMetadata } from "./metadata.ts";

export function renderIngresses(manifest: TeamCityManifest): Rendered<V1Ingress>[] {
  return manifest.spec.ingressList.map((ingress) =>
    pruned({
      apiVersion: "networking.k8s.io/v1",
      kind: "Ingress",
      metadata: childMetadata(manifest, ingress),
      spec: ingress.spec,
    }),
  );
}
