/** The parts that the seven manifests share. */
import { z } from "zod";
import type { Manifest } from "../../core/format.ts";
import type { NamespacedName, ObjectRef } from "../../core/objects.ts";
import { nameSchemas } from "../../kubernetes/schema/metadata.ts";
import { explained, mapOf, strictObject } from "../../kubernetes/schema/values.ts";

export const API_VERSION = "rabbitmq.com/v1beta1";
const MAX_NAME_BYTES = 255;

export const shortText = z
  .string()
  .refine(
    (text) => Buffer.byteLength(text) <= MAX_NAME_BYTES,
    explained(`This is longer than RabbitMQ's limit of ${MAX_NAME_BYTES} bytes.`, "Shorten it."),
  );

/** The broker drops line breaks from a name, and its management API reads "." and ".." as steps in a path. */
export function isAddressable(name: string): boolean {
  return name.isWellFormed() && !/^\.{0,2}$|\p{Cc}/u.test(name);
}

export const brokerName = shortText.refine(
  isAddressable,
  explained(
    "This cannot be a name in RabbitMQ.",
    'Use any text without control characters, other than "", "." and "..".',
  ),
);

export const vhostName = brokerName.default("/");
export const table = mapOf(z.json());
export const limit = z.int32().optional();
export const localReference = strictObject({
  /** In the same namespace. Required. */
  name: nameSchemas.subdomain,
});
export const deletionPolicy = z.enum(["delete", "retain"]).default("delete");

export const rabbitmqClusterReference = strictObject({
  /** The RabbitmqCluster's name. Required. */
  name: nameSchemas.subdomain.optional(),
  /** Another namespace must be allowed by the cluster. Default: the manifest's own. */
  namespace: z.union([z.literal(""), nameSchemas.label]).optional(),
  /** Refused: holdfast reaches brokers only through the API server. */
  connectionSecret: z.unknown().optional(),
});

export interface BaseSpec {
  rabbitmqClusterReference: z.output<typeof rabbitmqClusterReference>;
}

export interface TopologyManifest<Spec extends BaseSpec = BaseSpec> extends Manifest {
  spec: Spec;
}

export function rabbitmqNameOf({ metadata, spec }: TopologyManifest): NamespacedName {
  const { name = "", namespace } = spec.rabbitmqClusterReference;
  return { name, namespace: namespace || (metadata.namespace ?? "default") };
}

export function clusterRefOf(rabbitmqName: NamespacedName): ObjectRef {
  return { apiVersion: API_VERSION, kind: "RabbitmqCluster", ...rabbitmqName };
}
