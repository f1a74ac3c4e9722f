/** What a manifest comes to, where that takes more than reading one field. */
import { isOn } from "../../../core/annotations.ts";
import type { TeamCityClaim, TeamCityManifest, TeamCityNode } from "../schema/index.ts";
import { RECREATE_ANNOTATION, UPDATE_POLICY_ANNOTATION } from "./names.ts";

/** The main node comes first. */
export function nodesOf({ spec }: TeamCityManifest): TeamCityNode[] {
  return [spec.mainNode, ...spec.secondaryNodes];
}

/** The data claim comes last, as in the operator's pods. */
export function claimsOf({ spec }: TeamCityManifest): TeamCityClaim[] {
  return [...spec.persistentVolumeClaims, spec.dataDirVolumeClaim];
}

export function isMultiNode({ spec }: TeamCityManifest): boolean {
  return spec.secondaryNodes.length > 0;
}

export function isZeroDowntime({ metadata }: TeamCityManifest): boolean {
  return metadata.annotations?.[UPDATE_POLICY_ANNOTATION] === "zero-downtime";
}

/** With secondary nodes, they serve while the main node restarts. */
export function needsReplica(manifest: TeamCityManifest): boolean {
  return isZeroDowntime(manifest) && !isMultiNode(manifest);
}

export function allowsRecreate({ metadata }: TeamCityManifest): boolean {
  return metadata.annotations?.[RECREATE_ANNOTATION] === "true";
}

/** Whether a node stays out of its Services until it takes requests. The operator's probes let it in once it is up. */
export function hasStrictReadiness(manifest: TeamCityManifest): boolean {
  return isOn(manifest, "strict-readiness");
}

export function hasPerNodePaths(manifest: TeamCityManifest): boolean {
  return isOn(manifest, "per-node-paths");
}
