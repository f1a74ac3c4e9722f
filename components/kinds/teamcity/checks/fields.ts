/** Nodes and claims together with where the manifest has them. */
import type { FieldPath } from "../../../core/findings.ts";
import type { TeamCityClaim, TeamCityManifest, TeamCityNode } from "../schema/index.ts";

export type Located<T> = [value: T, field: FieldPath];

export function located<T>(items: readonly T[] | undefined, list: FieldPath): Located<T>[] {
  return (items ?? []).map((item, index) => [item, [...list, index]]);
}

/** The main node comes first. */
export function locatedNodes({ spec }: TeamCityManifest): Located<TeamCityNode>[] {
  return [[spec.mainNode, ["spec", "mainNode"]], ...located(spec.secondaryNodes, ["spec", "secondaryNodes"])];
}

/** The data claim comes first. */
export function locatedClaims({ spec }: TeamCityManifest): Located<TeamCityClaim>[] {
  return [
    [spec.dataDirVolumeClaim, ["spec", "dataDirVolumeClaim"]],
    ...located(spec.persistentVolumeClaims, ["spec", "persistentVolumeClaims"]),
  ];
}
