/** A RabbitmqCluster's children, as plain objects. */
import type { V1PodDisruptionBudget, V1Role, V1RoleBinding, V1ServiceAccount } from "@kubernetes/client-node";
import { isOn } from "../../../core/annotations.ts";
import type { Rendered } from "../../../core/objects.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { needsRole, renderRole, renderRoleBinding, renderServiceAccount } from "./access.ts";
import { type ConfigMap, renderPluginsConf, renderServerConf } from "./config-maps.ts";
import { renderDisruptionBudget } from "./disruption-budget.ts";
import { renderCookie, renderDefaultUser, type Secret, type User } from "./secrets.ts";
import { renderNodesService, renderService, type Service } from "./services.ts";
import { imageOf, ownsDefaultUser } from "./settings.ts";
import { renderStatefulSet, type StatefulSet } from "./stateful-set.ts";

export { configuredUser, imageOf, ownsDefaultUser, pluginsOf, replicasOf } from "./settings.ts";

/** What a manifest does not say, because it is generated once or read from the live cluster. */
export interface Known {
  /** Used wherever the manifest names no image. */
  image: string;
  cookie: string;
  user: User;
}

export interface RenderedCluster {
  nodesService: Service;
  service: Service;
  cookie: Secret;
  /** Absent when Vault or an external Secret supplies the user. */
  defaultUser?: Secret;
  pluginsConf: ConfigMap;
  serverConf: ConfigMap;
  serviceAccount: Rendered<V1ServiceAccount>;
  /** Absent from RabbitMQ 4.1, like `roleBinding`. */
  role?: Rendered<V1Role>;
  roleBinding?: Rendered<V1RoleBinding>;
  disruptionBudget?: Rendered<V1PodDisruptionBudget>;
  statefulSet: StatefulSet;
}

/** The keys are in an order that the objects can be applied in. */
export function renderCluster(manifest: RabbitmqManifest, known: Known): RenderedCluster {
  const withRole = needsRole(imageOf(manifest) ?? known.image);
  const withBudget = isOn(manifest, "disruption-budget");
  return pruned({
    nodesService: renderNodesService(manifest),
    service: renderService(manifest),
    cookie: renderCookie(manifest, known.cookie),
    defaultUser: ownsDefaultUser(manifest) ? renderDefaultUser(manifest, known.user) : undefined,
    pluginsConf: renderPluginsConf(manifest),
    serverConf: renderServerConf(manifest),
    serviceAccount: renderServiceAccount(manifest),
    role: withRole ? renderRole(manifest) : undefined,
    roleBinding: withRole ? renderRoleBinding(manifest) : undefined,
    disruptionBudget: withBudget ? renderDisruptionBudget(manifest) : undefined,
    statefulSet: renderStatefulSet(manifest, known.image),
  });
}
