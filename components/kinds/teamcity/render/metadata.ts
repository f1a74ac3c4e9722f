import type { Metadata } from "../../../core/objects.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { identityLabelsOf, NODE_LABEL, type Role, ROLE_LABEL } from "./names.ts";

function baseLabelsOf({ metadata }: TeamCityManifest): Record<string, string> {
  return { ...metadata.labels, ...identityLabelsOf(metadata.name) };
}

export function nodeLabelsOf(manifest: TeamCityManifest, nodeName: string, role: Role): Record<string, string> {
  return { ...baseLabelsOf(manifest), [ROLE_LABEL]: role, [NODE_LABEL]: nodeName };
}

/** A child has exactly the name that its entry gives, and none of the manifest's annotations. */
export function childMetadata(
  manifest: TeamCityManifest,
  { name, annotations }: Pick<Metadata, "name" | "annotations">,
): Metadata {
  return { name, namespace: manifest.metadata.namespace, labels: baseLabelsOf(manifest), annotations };
}
