/** Each difference from the RabbitMQ operator that its reference cases show, by its id in docs/differences.md. */
import assert from "node:assert/strict";
import type { V1Container, V1StatefulSet, V1StatefulSetSpec } from "@kubernetes/client-node";
import { remove } from "es-toolkit/array";
import type { KubeObject } from "../../components/core/objects.ts";
import type { Edit } from "./differences.ts";

function setOf(objects: KubeObject[]): V1StatefulSetSpec {
  const { spec } = objects.find(({ kind }) => kind === "StatefulSet") as V1StatefulSet;
  assert(spec);
  return spec;
}

function brokerOf(objects: KubeObject[]): V1Container {
  const broker = setOf(objects).template.spec?.containers.find(({ name }) => name === "rabbitmq");
  assert(broker);
  return broker;
}

// The images of the cases are spelt out, so that the expectation does not rest on the code under test.
const BEFORE_4_1 = ["rabbitmq:3.9.7-management", "rabbitmq:3.13-management"];
const BEFORE_4_2_4 = [...BEFORE_4_1, "rabbitmq:4.1.3-management"];
const runsOneOf = (objects: KubeObject[], images: string[]) => images.includes(brokerOf(objects).image ?? "");

export const rabbitmqEdits: Record<string, Edit> = {
  "keep-claims"(objects) {
    setOf(objects).persistentVolumeClaimRetentionPolicy = { whenDeleted: "Retain", whenScaled: "Retain" };
  },

  "claim-annotations"(objects) {
    for (const { metadata } of setOf(objects).volumeClaimTemplates ?? []) delete metadata?.annotations;
  },

  "role-by-image"(objects) {
    if (!runsOneOf(objects, BEFORE_4_1)) remove(objects, ({ kind }) => kind === "Role" || kind === "RoleBinding");
  },

  "probe-by-image"(objects) {
    const { startupProbe } = brokerOf(objects);
    if (!startupProbe?.httpGet || !runsOneOf(objects, BEFORE_4_2_4)) return;
    delete startupProbe.httpGet;
    const check = `[[ "true" == "$(rabbitmqctl eval 'rabbit_nodes:reached_target_cluster_size().')" ]]`;
    startupProbe.exec = { command: ["/bin/bash", "-c", check] };
  },

  "vault-tls-address"(objects) {
    if (!setOf(objects).template.metadata?.annotations?.["vault.hashicorp.com/agent-inject-secret-tls.crt"]) return;
    const secret = objects.find(({ metadata }) => metadata.name.endsWith("-default-user"));
    const values = secret?.stringData as { host: string; port: string; connection_string: string };
    values.port = "5671";
    values.connection_string = `amqps://<random>:<random>@${values.host}:5671/`;
  },
};
