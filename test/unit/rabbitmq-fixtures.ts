import assert from "node:assert/strict";
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import type { Metadata } from "../../components/core/objects.ts";
import { type Known, renderCluster, type RenderedCluster } from "../../components/kinds/rabbitmq/render/index.ts";
import { rabbitmqClusterSchema, type RabbitmqSpecInput } from "../../components/kinds/rabbitmq/schema/index.ts";
import { DEFAULT_IMAGE } from "../../components/kinds/rabbitmq/version.ts";

export const KNOWN: Known = { image: DEFAULT_IMAGE, cookie: "cookie", user: { username: "user", password: "pass" } };

export function documentOf(spec: unknown, metadata: Partial<Metadata> = {}) {
  return {
    apiVersion: "rabbitmq.com/v1beta1",
    kind: "RabbitmqCluster",
    metadata: { name: "r", namespace: "ns", ...metadata },
    spec,
  };
}

export function manifestOf(spec: RabbitmqSpecInput = {}, metadata?: Partial<Metadata>) {
  return rabbitmqClusterSchema.parse(documentOf(spec, metadata));
}

export function render(spec?: RabbitmqSpecInput, metadata?: Partial<Metadata>): RenderedCluster {
  return renderCluster(manifestOf(spec, metadata), KNOWN);
}

export function withPod(spec: Partial<V1PodSpec>): RabbitmqSpecInput {
  return { override: { statefulSet: { spec: { template: { spec } } } } };
}

export function podOf({ statefulSet }: RenderedCluster): V1PodSpec {
  return statefulSet.spec.template.spec;
}

export function containerOf(cluster: RenderedCluster, name = "rabbitmq"): V1Container {
  const { containers, initContainers = [] } = podOf(cluster);
  const container = [...containers, ...initContainers].find((each) => each.name === name);
  assert(container, `There is no container ${name}.`);
  return container;
}

export const namesIn = (items: { name?: string }[] = []) => items.map(({ name }) => name);

/** The lines of the user's config file, without their padding. */
export function configOf({ serverConf }: RenderedCluster, file = "userDefinedConfiguration.conf"): string[] {
  return (serverConf.data[file] ?? "").replace(/ +=/g, " =").split("\n").filter(Boolean);
}
