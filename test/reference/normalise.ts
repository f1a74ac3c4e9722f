/** Puts objects from an API server into the form of the reference's `expected.yaml`. */
import type { V1Service, V1StatefulSet } from "@kubernetes/client-node";
import type { KubeObject, Rendered } from "../../components/core/objects.ts";
import { valuesOf } from "../../components/core/secrets.ts";

const SERVER_METADATA = [
  "uid",
  "resourceVersion",
  "creationTimestamp",
  "generation",
  "managedFields",
  "ownerReferences",
];

/** Only values of these shapes are hidden, so credentials that a manifest chose are still compared. */
const GENERATED = { username: /^default_user_[\w-]{19}$/, password: /^[\w-]{32}$/, ".erlang.cookie": /^[\w-]{32}$/ };

const byText = (a = "", b = "") => Number(a > b) - Number(a < b);

function dropServerFields(object: { metadata?: object; status?: unknown }): void {
  delete object.status;
  for (const field of SERVER_METADATA) Reflect.deleteProperty(object.metadata ?? {}, field);
}

function dropAllocations({ metadata, spec = {} }: Rendered<V1Service> & Pick<V1Service, "spec">): void {
  delete spec.healthCheckNodePort;
  for (const port of spec.ports ?? []) delete port.nodePort;
  if (spec.clusterIP === "None") return;
  delete spec.clusterIP;
  delete spec.clusterIPs;
  // The RabbitMQ operator lists these in random order.
  if (metadata.labels?.["app.kubernetes.io/component"] === "rabbitmq")
    spec.ports?.sort((a, b) => byText(a.name, b.name));
}

function hideCredentials(secret: KubeObject): void {
  const values = valuesOf(secret);
  const generated = Object.entries(GENERATED).flatMap(([key, shape]) => values[key]?.match(shape) ?? []);
  const hide = (text = "") => generated.reduce((rest, value) => rest.replaceAll(value, "<random>"), text);
  delete secret.data;
  secret.stringData = Object.fromEntries(Object.entries(values).map(([key, text]) => [key, hide(text)]));
}

export function normalise(objects: KubeObject[]): KubeObject[] {
  const copies = structuredClone(objects);
  for (const object of copies) {
    dropServerFields(object);
    if (object.kind === "Service") dropAllocations(object);
    if (object.kind === "Secret") hideCredentials(object);
    if (object.kind === "StatefulSet") {
      const { spec } = object as V1StatefulSet;
      for (const template of [spec?.template ?? {}, ...(spec?.volumeClaimTemplates ?? [])]) dropServerFields(template);
    }
  }
  return copies.sort((a, b) => byText(a.kind, b.kind) || byText(a.metadata.name, b.metadata.name));
}
