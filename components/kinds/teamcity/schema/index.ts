/** A TeamCity manifest, as the operator's `jetbrains.com/v1beta1` defines it. */
import type {
  V1ContainerPort,
  V1HTTPGetAction,
  V1IngressSpec,
  V1PersistentVolumeClaimSpec,
  V1ServiceSpec,
  V1VolumeMount,
} from "@kubernetes/client-node";
import { z } from "zod";
import type { Metadata } from "../../../core/objects.ts";
import { nameSchemas } from "../../../kubernetes/schema/metadata.ts";
import {
  annotationsSchema,
  explained,
  kube,
  mapOf,
  metadataSchema,
  strictObject,
} from "../../../kubernetes/schema/schema.ts";
import { newerField, optionalName } from "./fields.ts";
import { nodeSchema } from "./node.ts";

export const API_VERSION = "jetbrains.com/v1beta1";
export const KIND = "TeamCity";
const DEFAULT_XMX_PERCENTAGE = 95;
const DEFAULT_PORT = 8111;

const metadata = metadataSchema({ namespaced: true })
  .refine(({ name }) => name.length <= 63, {
    path: ["name"],
    ...explained("This name is too long for the label that every child carries.", "Use at most 63 characters."),
  })
  .transform((value): Metadata & { namespace: string } => ({ ...value, namespace: value.namespace ?? "default" }));

const claim = strictObject({
  /** The PersistentVolumeClaim's name. Required. */
  name: nameSchemas.subdomain,
  /** `holdfast.dev/delete-data: <name>` lets the claim go when its entry does. Default: none. */
  annotations: annotationsSchema.optional(),
  /** Where every node mounts it. Required. */
  volumeMount: kube<V1VolumeMount>("core.v1.VolumeMount"),
  /** Needs `accessModes` and `resources.requests.storage`. Required. */
  spec: kube<V1PersistentVolumeClaimSpec>("core.v1.PersistentVolumeClaimSpec"),
  /** Refused: it is a later operator's. */
  existingClaim: newerField,
});

const service = strictObject({
  /** The Service's. Required. */
  name: nameSchemas.label,
  /** Default: none. */
  annotations: annotationsSchema.optional(),
  /** Used as written: no selector is added. Required. */
  spec: kube<V1ServiceSpec>("core.v1.ServiceSpec"),
});

const ingress = strictObject({
  /** The Ingress's. Required. */
  name: nameSchemas.subdomain,
  /** Default: none. */
  annotations: annotationsSchema.optional(),
  /** Used as written. Required. */
  spec: kube<V1IngressSpec>("networking.v1.IngressSpec"),
});

const endpoint = kube<V1HTTPGetAction>("core.v1.HTTPGetAction").prefault({
  path: "/healthCheck/healthy",
  scheme: "HTTP",
  port: DEFAULT_PORT,
});

const spec = strictObject({
  /**
   * The image of every node. Its tag should be a version, so that upgrades can be checked. A change restarts every
   * node, and a new major version is backed up first. Required.
   */
  image: z.string().min(1),
  /** Secrets for a private registry. The operator has no such field. A change restarts every node. Default: none. */
  imagePullSecrets: z
    .array(
      strictObject({
        /** Required. */
        name: z.string().min(1),
      }),
    )
    .optional(),
  /** Its name is fixed once it exists. Any other change restarts it. Required. */
  mainNode: nodeSchema,
  /** They share the main node's data directory and database. A change restarts only that node. Default: none. */
  secondaryNodes: z.array(nodeSchema).default([]),
  /** The data directory. Its name is fixed once it exists, and a change of size can only grow it. Required. */
  dataDirVolumeClaim: claim,
  /** More claims, mounted on every node. A change of the list restarts every node. Default: none. */
  persistentVolumeClaims: z.array(claim).default([]),
  /**
   * The heap, as a percentage of each node's memory request. A change restarts every node. Default, and the meaning
   * of 0: 95.
   */
  xmxPercentage: z
    .int()
    .min(0)
    .max(100)
    .transform((percentage) => percentage || DEFAULT_XMX_PERCENTAGE)
    .default(DEFAULT_XMX_PERCENTAGE),
  /**
   * The port that the container lists; it does not move the server. A change restarts every node. Default: `tc-
   * server-port`, 8111.
   */
  TeamCityServerPort: kube<V1ContainerPort>("core.v1.ContainerPort").prefault({
    name: "tc-server-port",
    containerPort: DEFAULT_PORT,
  }),
  /**
   * For the readiness probe and the liveness probe too. A change restarts every node. Default:
   * `/healthCheck/healthy` on 8111.
   */
  readinessEndpoint: endpoint,
  /** For the startup probe. A change restarts every node. Default: `/healthCheck/healthy` on 8111. */
  healthEndpoint: endpoint,
  /**
   * A Secret with the keys of `database.properties`. A change restarts every node, and moves no data. Default:
   * TeamCity's built-in database.
   */
  databaseSecret: strictObject({
    /** The Secret's name. Default: none. */
    secret: optionalName("subdomain"),
  }).prefault({}),
  /** Java system properties for every node. A change restarts every node. Default: none. */
  startupPropertiesConfig: mapOf(z.string()).prefault({}),
  /** A change restarts nothing. Default: none, so nothing reaches the server. */
  serviceList: z.array(service).default([]),
  /** A change restarts nothing. Default: none. */
  ingressList: z.array(ingress).default([]),
  /**
   * Made if it is named, and used by every node. A change of its name restarts every node. Default: the namespace's
   * own.
   */
  serviceAccount: strictObject({
    /** Default: none is made. */
    name: optionalName("subdomain"),
    /** Default: none. */
    annotations: annotationsSchema.optional(),
  }).prefault({}),
  /** Refused: it is a later operator's. */
  volumes: newerField,
});

export const teamCitySchema = strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(KIND),
  metadata,
  spec,
});

/** A manifest that has been checked, with its defaults filled in. */
export type TeamCityManifest = z.output<typeof teamCitySchema>;
export type TeamCityNode = z.output<typeof nodeSchema>;
export type TeamCityClaim = z.output<typeof claim>;

/** A `spec` as a user writes it. */
export type TeamCitySpecInput = z.input<typeof spec>;
