import type { Metadata } from "../../../core/objects.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { PAUSE_LABEL } from "../switches.ts";

/** What the operator notes on its own resource, and so what an exported manifest may carry. */
export const BOOKKEEPING = new Set([
  "rabbitmq.com/version",
  "rabbitmq.com/erlang-version",
  "rabbitmq.com/queueRebalanceNeededAt",
  "rabbitmq.com/before-zero-replicas-configured",
]);

const isInheritedLabel = (key: string) => !key.startsWith("app.kubernetes.io") && key !== PAUSE_LABEL;
const isInheritedAnnotation = (key: string) =>
  !/kubernetes\.io|k8s\.io|^holdfast\.dev\/|^pulumi\.com\//.test(key) && !BOOKKEEPING.has(key);

function pick(map: Record<string, string> | undefined, keep: (key: string) => boolean): Record<string, string> {
  return Object.fromEntries(Object.entries(map ?? {}).filter(([key]) => keep(key)));
}

export function selectorOf(clusterName: string): Record<string, string> {
  return { "app.kubernetes.io/name": clusterName };
}

export function baseLabelsOf(clusterName: string): Record<string, string> {
  return {
    ...selectorOf(clusterName),
    "app.kubernetes.io/component": "rabbitmq",
    "app.kubernetes.io/part-of": "rabbitmq",
  };
}

export function childMetadata({ metadata }: RabbitmqManifest, name: string): Metadata {
  return {
    name,
    namespace: metadata.namespace,
    labels: { ...baseLabelsOf(metadata.name), ...pick(metadata.labels, isInheritedLabel) },
    annotations: pick(metadata.annotations, isInheritedAnnotation),
  };
}

/** `metadata` with more labels and annotations, which win. */
export function withExtra<M extends Partial<Metadata>>(metadata: M, extra: Partial<Metadata> | undefined): M {
  return {
    ...metadata,
    labels: { ...metadata.labels, ...extra?.labels },
    annotations: { ...metadata.annotations, ...extra?.annotations },
  };
}
