/** A RabbitmqCluster manifest, as the operator's `rabbitmq.com/v1beta1` defines it. */
import type { V1Affinity, V1Toleration } from "@kubernetes/client-node";
import { z } from "zod";
import type { Metadata } from "../../../core/objects.ts";
import {
  amountSchema as amount,
  annotationsSchema,
  explained,
  kube,
  labelsSchema,
  mapOf,
  metadataSchema,
  optionalText as text,
  strictObject,
} from "../../../kubernetes/schema/schema.ts";
import { homeInOverride, overrideSchema } from "./override.ts";

export const API_VERSION = "rabbitmq.com/v1beta1";
export const KIND = "RabbitmqCluster";
export const DEFAULT_STORAGE = "10Gi";
const DEFAULT_UPDATER_IMAGE = "ghcr.io/rabbitmq/default-user-credential-updater:1.0.14";

// Pods are labelled `<name>-server-<hash of 10>`, and a label holds 63 characters.
const MAX_NAME_LENGTH = 45;

const configText = (maxLength: number) => z.string().max(maxLength);

const metadata = metadataSchema({ namespaced: true })
  .refine(({ name }) => name.length <= MAX_NAME_LENGTH, {
    path: ["name"],
    ...explained("This name is too long for the cluster's pods.", `Use at most ${MAX_NAME_LENGTH} characters.`),
  })
  .refine(({ name }) => !/^\d|\./.test(name), {
    path: ["name"],
    ...explained("The cluster's Service cannot have this name.", "Start with a letter, and use no dots."),
  })
  .transform((value): Metadata & { namespace: string } => ({ ...value, namespace: value.namespace ?? "default" }));

const service = strictObject({
  /** How clients reach the cluster. Default: `ClusterIP`. */
  type: z.enum(["ClusterIP", "LoadBalancer", "NodePort"]).default("ClusterIP"),
  /** For the client Service only; they win over inherited ones. Default: none. */
  annotations: annotationsSchema.optional(),
  /** For the client Service only; they never replace a label that it has already. Default: none. */
  labels: labelsSchema.optional(),
  /** For both Services. Default: Kubernetes' own, `SingleStack`. */
  ipFamilyPolicy: z.enum(["SingleStack", "PreferDualStack", "RequireDualStack"]).optional(),
});

const persistence = strictObject({
  /** The size of each node's claim; 0 gives an emptyDir, which loses its data with the pod. Default: `10Gi`. */
  storage: amount.default(DEFAULT_STORAGE),
  /** Fixed once the cluster exists. Default: the Kubernetes cluster's default class. */
  storageClassName: z.string().optional(),
  /** Used only when `storage` is 0. Default: the node's disk, with no limit. */
  emptyDir: strictObject({
    /** `Memory` for a tmpfs. Default: the node's disk. */
    medium: text,
    /** Default: no limit. */
    sizeLimit: amount.optional(),
  }).optional(),
});

const resources = strictObject({
  /** The memory limit also sets how much memory the broker believes it has. Default: none. */
  limits: mapOf(amount).optional(),
  /** Default: none. */
  requests: mapOf(amount).optional(),
  /** Entries of the pod's `resourceClaims` that the broker uses. Default: none. */
  claims: z
    .array(
      strictObject({
        /** Required. */
        name: z.string(),
        /** Default: all of the claim's requests. */
        request: z.string().optional(),
      }),
    )
    .optional(),
});

const pluginName = z
  .string()
  .max(100)
  .refine(
    (name) => /^\w+$/.test(name),
    explained("This is not a plugin's name.", 'Use letters, digits and "_", as in rabbitmq_shovel.'),
  );

const rabbitmq = strictObject({
  /** Enabled beside peer discovery, Prometheus and management. Default: none. */
  additionalPlugins: z.array(pluginName).max(100).default([]),
  /** Lines of `rabbitmq.conf`, which win over holdfast's own. Default: empty. */
  additionalConfig: configText(100_000).default(""),
  /** The whole of `advanced.config`. Default: no such file. */
  advancedConfig: configText(100_000).default(""),
  /** The whole of `rabbitmq-env.conf`, without command substitution. Default: no such file. */
  envConfig: configText(100_000)
    .refine(
      (value) => !/\$\(|`/.test(value),
      explained('This holds "$(" or a backtick, which would run a command.', "Write the value out."),
    )
    .default(""),
  /** The whole of `erl_inetrc`. Default: no such file. */
  erlangInetConfig: configText(2000).default(""),
});

const tls = strictObject({
  /** A Secret with `tls.crt` and `tls.key`; turns TLS on. Default: no TLS. */
  secretName: text,
  /** A Secret with `ca.crt`; with `secretName`, clients' certificates are verified. Default: they are not. */
  caSecretName: text,
  /** Closes every port without TLS. Default: false. */
  disableNonTLSListeners: z.boolean().default(false),
});

const vault = strictObject({
  /** The Vault role that the pods log in with. Default: none. */
  role: text,
  /** For the pods; they win over the generated ones. Default: none. */
  annotations: annotationsSchema.optional(),
  /** A KV version 2 secret with `username` and `password`. Default: holdfast generates the user. */
  defaultUserPath: text,
  /** The sidecar that applies a rotated password; `""` removes it. Default: the RabbitMQ team's, 1.0.14. */
  defaultUserUpdaterImage: z.string().default(DEFAULT_UPDATER_IMAGE),
  /** Certificates from Vault. Default: none. */
  tls: strictObject({
    /** The PKI path that issues each pod's certificate; turns mutual TLS on. Default: none. */
    pkiIssuerPath: text,
    /** The PKI path of the certificate to trust. Default: the issuing CA. */
    pkiRootPath: text,
    /** Default: `<name>.<namespace>.svc`. */
    commonName: text,
    /** Host names beyond the pods' own, separated by commas. Default: none. */
    altNames: text,
    /** IP addresses, separated by commas. Default: none. */
    ipSans: text,
  }).optional(),
});

const secretBackend = strictObject({
  /** Takes the default user, the certificates or both from Vault, through its agent injector. Default: no Vault. */
  vault: vault.optional(),
  /** Your own Secret with the key `default_user.conf`. Default: holdfast generates the user. */
  externalSecret: strictObject({
    /** Default: none. */
    name: text,
  }).optional(),
});

const spec = strictObject(
  {
    /**
     * The number of nodes; odd numbers are best. A change to fewer is refused unless you opt in. Default:
     * 1.
     */
    replicas: z.int32().min(0).default(1),
    /**
     * The broker's image. A change restarts the nodes in turn, and a downgrade is refused. Default: the running one,
     * or holdfast's own for a new cluster.
     */
    image: text,
    /** Secrets for a private registry. A change restarts the nodes in turn. Default: none. */
    imagePullSecrets: z
      .array(
        strictObject({
          /** Required. */
          name: z.string().min(1),
        }),
      )
      .optional(),
    /** The Service that clients use. A change restarts nothing. Default: a `ClusterIP`. */
    service: service.prefault({}),
    /** Each node's disk. A change can only grow it, and restarts nothing. Default: a claim of `10Gi`. */
    persistence: persistence.prefault({}),
    /**
     * The broker's requests and limits; `{}` means none. A change restarts the nodes in turn. Default: 1 to 2 CPUs and
     * 2Gi.
     */
    resources: resources.prefault({ limits: { cpu: "2", memory: "2Gi" }, requests: { cpu: "1", memory: "2Gi" } }),
    /** Copied to the pods. A change restarts the nodes in turn. Default: none. */
    affinity: kube<V1Affinity>("core.v1.Affinity").optional(),
    /** Copied to the pods. A change restarts the nodes in turn. Default: none. */
    tolerations: z.array(kube<V1Toleration>("core.v1.Toleration")).optional(),
    /**
     * Plugins and configuration files. A change restarts the nodes in turn, but for a plugin without a port.
     * Default: none.
     */
    rabbitmq: rabbitmq.prefault({}),
    /** Certificates from Secrets. A change restarts the nodes in turn. Default: no TLS. */
    tls: tls.prefault({}),
    /** Skips the rebalancing of queues after a roll. A change restarts nothing. Default: false. */
    skipPostDeploySteps: z.boolean().default(false),
    /**
     * Enables all stable feature flags after upgrades too, which cannot be undone. A change restarts nothing. Default:
     * false.
     */
    autoEnableAllFeatureFlags: z.boolean().default(false),
    /**
     * How long a stopping node may wait for its queues to be safe without it. A change restarts the nodes in turn.
     * Default: 604800, a week.
     */
    terminationGracePeriodSeconds: z.int().min(0).default(604_800),
    /** How long a new pod waits for DNS to know it. A change restarts the nodes in turn. Default: 30. */
    delayStartSeconds: z.int32().min(0).default(30),
    /** Where credentials come from. A change restarts the nodes in turn. Default: holdfast generates them. */
    secretBackend: secretBackend.prefault({}),
    /**
     * Changes to the StatefulSet and the client Service, applied last. A change of the pod restarts the nodes in turn.
     * Default: none.
     */
    override: overrideSchema.prefault({}),
  },
  homeInOverride,
);

export const rabbitmqClusterSchema = strictObject({
  apiVersion: z.literal(API_VERSION),
  kind: z.literal(KIND),
  metadata,
  spec: spec.prefault({}),
});

/** A manifest that has been checked, with its defaults filled in. */
export type RabbitmqManifest = z.output<typeof rabbitmqClusterSchema> & {
  /** The user keeps the cookie's Secret, so none is made. */
  hasOwnCookie?: boolean;
};

/** A `spec` as a user writes it. */
export type RabbitmqSpecInput = z.input<typeof spec>;
