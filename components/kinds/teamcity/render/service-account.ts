import type { V1ServiceAccount } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { childMetadata } from "./metadata.ts";

export function renderServiceAccount(manifest: TeamCityManifest): Rendered<V1ServiceAccount> | undefined {
  const { name, annotations } = manifest.spec.serviceAccount;
  if (name === undefined) return undefined;
  return pruned({ apiVersion: "v1", kind: "ServiceAccount", metadata: childMetadata(manifest, { name, annotations }) });
}
