import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { childMetadata } from "./metadata.ts";
import { claimsOf } from "./settings.ts";

export function renderClaims(manifest: TeamCityManifest): Rendered<V1PersistentVolumeClaim>[] {
  return claimsOf(manifest).map((claim) =>
    pruned({
      apiVersion: "v1",
      kind: "PersistentVolumeClaim",
      metadata: childMetadata(manifest, claim),
      spec: claim.spec,
    }),
  );
}
