import type { V1Container, V1PodSpec, V1StatefulSet, V1StatefulSetSpec } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import type { TeamCityManifest, TeamCityNode } from "../schema/index.ts";
import { nodeLabelsOf } from "./metadata.ts";
import { SERVER_CONTAINER } from "./names.ts";
import { renderPod } from "./pod.ts";

export type NodeSet = Rendered<V1StatefulSet> & { spec: V1StatefulSetSpec };

/** `selector` is that of the live StatefulSet, if there is one: it cannot change, whatever the labels become. */
export function renderNode(manifest: TeamCityManifest, node: TeamCityNode, selector?: Record<string, string>): NodeSet {
  const labels = nodeLabelsOf(manifest, node.name, node.name === manifest.spec.mainNode.name ? "main" : "secondary");
  return pruned({
    apiVersion: "apps/v1",
    kind: "StatefulSet",
    metadata: { name: node.name, namespace: manifest.metadata.namespace, labels },
    spec: {
      replicas: 1,
      serviceName: node.spec.serviceName,
      selector: { matchLabels: selector ?? labels },
      template: {
        metadata: { labels: { ...labels, ...selector }, annotations: node.annotations },
        spec: renderPod(manifest, node),
      },
    },
  });
}

export function serverIn(pod: V1PodSpec | undefined): V1Container | undefined {
  return pod?.containers.find(({ name }) => name === SERVER_CONTAINER);
}

export function serverOf({ spec }: Rendered<V1StatefulSet>): V1Container | undefined {
  return serverIn(spec?.template.spec);
}
