/** The parts that the manifests share. */
import { z } from "zod";
import type { Manifest } from "../../core/format.ts";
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

export const nameInBroker = shortText.refine(
  isAddressable,
  explained(
    "This cannot be a name in RabbitMQ.",
    'Use any text without control characters, other than "", "." and "..".',
  ),
);

export const vhostName = nameInBroker.default("/");
export const table = mapOf(z.json());
export const limit = z.int32().optional();
export const amount = z.int().min(0).optional();
export const ackMode = z.enum(["on-confirm", "on-publish", "no-ack"]).optional();
export const localReference = strictObject({
  /** In the same namespace. Required. */
  name: nameSchemas.subdomain,
});
export const deletionPolicy = z.enum(["delete", "retain"]).default("delete");

export const rabbitmqClusterReference = strictObject({
  /** A RabbitmqCluster's name. Required, unless there is `connectionSecret`. */
  name: nameSchemas.subdomain.optional(),
  /** Another namespace must be allowed by the cluster or the Secret. Default: the manifest's own. */
  namespace: z.union([z.literal(""), nameSchemas.label]).optional(),
  /** For any other broker: a Secret with `uri`, `username` and `password`. Default: none. */
  connectionSecret: localReference.optional(),
});

export interface BaseSpec {
  rabbitmqClusterReference: z.output<typeof rabbitmqClusterReference>;
}

export interface TopologyManifest<Spec extends BaseSpec = BaseSpec> extends Manifest {
  spec: Spec;
}

export const tag = z
  .string()
  .refine(
    (text) => text !== "" && text === text.trim() && !text.includes(","),
    explained(
      "RabbitMQ would split or trim this tag.",
      "Write one tag an item, with no comma and no space at its ends.",
    ),
  );
