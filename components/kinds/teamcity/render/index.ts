/** A TeamCity's children, as plain objects. */
import type { V1Ingress, V1PersistentVolumeClaim, V1Service, V1ServiceAccount } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import type { TeamCityManifest } from "../schema/index.ts";
import { renderClaims } from "./claims.ts";
import { renderIngresses } from "./ingresses.ts";
import { renderServiceAccount } from "./service-account.ts";
import { renderServices } from "./services.ts";
import { nodesOf } from "./settings.ts";
import { type NodeSet, renderNode } from "./stateful-set.ts";

export { renderReplica } from "./replica.ts";
export { allowsRecreate, isZeroDowntime } from "./settings.ts";
export { type NodeSet, serverIn, serverOf } from "./stateful-set.ts";
export { superUserTokenOf } from "./super-user.ts";

export interface RenderedTeamCity {
  /** The extra claims, then the data claim. */
  claims: Rendered<V1PersistentVolumeClaim>[];
  serviceAccount?: Rendered<V1ServiceAccount>;
  /** The manifest's own, then those by which several nodes reach each other. */
  services: Rendered<V1Service>[];
  ingresses: Rendered<V1Ingress>[];
  /** The main node comes first. */
  nodes: NodeSet[];
}

/** `selectors` are those of the live StatefulSets, by node name. */
export function renderTeamCity(
  manifest: TeamCityManifest,
  selectors: Record<string, Record<string, string>> = {},
): RenderedTeamCity {
  const frozen = new Map(Object.entries(selectors));
  return {
    claims: renderClaims(manifest),
    serviceAccount: renderServiceAccount(manifest),
    services: renderServices(manifest),
    ingresses: renderIngresses(manifest),
    nodes: nodesOf(manifest).map((node) => renderNode(manifest, node, frozen.get(node.name))),
  };
}
