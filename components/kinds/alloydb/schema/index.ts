/** Config Connector's manifests. A field that is left out is left as it is in Google. */
import { z } from "zod";
import { explained, optionalText, strictObject } from "../../../kubernetes/schema/schema.ts";
import {
  flag,
  isOneReference,
  manifestSchema,
  ONE_REFERENCE,
  password,
  reference,
  referenceShape,
  texts,
  within,
} from "./fields.ts";

const day = z.enum(["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"]);
const seconds = z
  .string()
  .refine(
    (text) => /^\d{1,12}s$/.test(text),
    explained("This is not a duration.", 'Write whole seconds, as in "3600s".'),
  )
  .transform((text) => `${Number.parseInt(text)}s`);
const zero = z
  .int()
  .refine((value) => value === 0, explained("AlloyDB starts these on the hour.", "Remove it."))
  .optional();
const hours = z.int().min(0).max(23).default(0);
const encryptionConfig = strictObject({
  /** A Cloud KMS key. Default: Google's own. */
  kmsKeyNameRef: reference.optional(),
}).optional();

const clusterSpec = strictObject({
  /** Its id in Google. A change is refused. Default: `metadata.name`. */
  resourceID: optionalText,
  /** Its project. A change is refused. Required. */
  projectRef: strictObject({
    ...referenceShape,
    /** Default: `Project`. */
    kind: z.literal("Project").optional(),
  }).refine(isOneReference, ONE_REFERENCE),
  /** Its region. A change is refused. Required. */
  location: z
    .string()
    .refine(
      (text) => /^[a-z]+(-[a-z]+)+\d+$/.test(text),
      explained("This is not a region.", 'Use one such as "europe-west1".'),
    ),
  /** The older form of `networkConfig.networkRef`. A change is refused. Default: that field. */
  networkRef: reference.optional(),
  /** A change of its network is refused. Required, unless there is `networkRef`. */
  networkConfig: strictObject({
    /** The VPC network. Required. */
    networkRef: reference,
    /** The named range that its addresses come from. Default: Google chooses. */
    allocatedIpRange: optionalText,
  }).optional(),
  /** A change from `SECONDARY` is a promotion, and needs approval; the reverse is refused. Default: `PRIMARY`. */
  clusterType: z.enum(["PRIMARY", "SECONDARY"]).default("PRIMARY"),
  /** A change of its primary is refused. Required for a secondary. */
  secondaryConfig: strictObject({
    /** The cluster that it replicates. Required. */
    primaryClusterNameRef: reference,
  }).optional(),
  /** As in `POSTGRES_16`. A change must go up, and needs `holdfast.dev/allow-version`. Default: Google's. */
  databaseVersion: z
    .string()
    .refine((text) => /^POSTGRES_\d\d$/.test(text), explained("This is not a version.", 'Write it as "POSTGRES_16".'))
    .optional(),
  /** A change is safe. Default: none. */
  displayName: optionalText,
  /**
   * With `holdfast.dev/delete-data`, `FORCE` takes the instances along; that change needs approval. Default:
   * `DEFAULT`.
   */
  deletionPolicy: z.enum(["DEFAULT", "FORCE"]).default("DEFAULT"),
  /** A change from `TRIAL` starts the billing, and needs approval; the reverse is refused. Default: `STANDARD`. */
  subscriptionType: z.enum(["TRIAL", "STANDARD"]).optional(),
  /** Whether Dataplex catalogues it. A change is safe. Default: it does. */
  dataplexConfig: strictObject({
    /** Required. */
    enabled: z.boolean(),
  }).optional(),
  /** A change is refused. Default: Google's own keys. */
  encryptionConfig,
  /** The first administrator. A change of its password is sent. Default: none. */
  initialUser: strictObject({
    /** Default: `postgres`. */
    user: optionalText,
    /** Required. */
    password,
  }).optional(),
  /** When Google may restart it. A change is safe. Default: at any time. */
  maintenanceUpdatePolicy: strictObject({
    /** One at most, and not at midnight UTC. Default: none. */
    maintenanceWindows: z
      .array(
        strictObject({
          /** Required. */
          day,
          /** In UTC. Required. */
          startTime: strictObject({
            /** Default: 0. */
            hours,
            /** Default: 0. */
            minutes: within(0, 59),
            /** Default, and the only value: 0. */
            seconds: zero,
            /** Default, and the only value: 0. */
            nanos: zero,
          }),
        }),
      )
      .max(1)
      .optional(),
  }).optional(),
  /** Google's scheduled backups. A change that ends or shortens them needs approval. Default: Google's. */
  automatedBackupPolicy: strictObject({
    /** Default: Google's. */
    enabled: flag,
    /** How long a backup may take, as in `3600s`. Default: Google's. */
    backupWindow: seconds
      .refine((text) => Number.parseInt(text) >= 300, explained("This window is too short.", 'Use "300s" or more.'))
      .optional(),
    /** Where the backups are kept. Default: the cluster's region. */
    location: optionalText,
    /** For each backup. Default: none. */
    labels: texts,
    /** For the backups. Default: Google's choice. */
    encryptionConfig,
    /** Excludes `timeBasedRetention`. Default: none. */
    quantityBasedRetention: strictObject({
      /** The backups to keep. Required. */
      count: z.int32().min(1),
    }).optional(),
    /** Excludes `quantityBasedRetention`. Default: 14 days. */
    timeBasedRetention: strictObject({
      /** As in `1209600s`. Required. */
      retentionPeriod: seconds,
    }).optional(),
    /** Default: Google's. */
    weeklySchedule: strictObject({
      /** Default: every day. */
      daysOfWeek: z.array(day).min(1).optional(),
      /** In UTC, on the hour. Required. */
      startTimes: z
        .array(
          strictObject({
            /** Default: 0. */
            hours,
            /** Default, and the only value: 0. */
            minutes: zero,
            /** Default, and the only value: 0. */
            seconds: zero,
            /** Default, and the only value: 0. */
            nanos: zero,
          }),
        )
        .min(1),
    }).optional(),
  }).optional(),
  /** Recovery to a point in time. A change that ends or shortens it needs approval. Default: on. */
  continuousBackupConfig: strictObject({
    /** Default: true. */
    enabled: flag,
    /** Default: 14. */
    recoveryWindowDays: within(1, 35),
    /** For the backups. Default: Google's choice. */
    encryptionConfig,
  }).optional(),
  /** Creates it from a backup. A change is refused. Default: it starts empty. */
  restoreBackupSource: strictObject({
    /** Required. */
    backupNameRef: reference,
  }).optional(),
  /** Creates it as another cluster once was. A change is refused. Default: it starts empty. */
  restoreContinuousBackupSource: strictObject({
    /** Required. */
    clusterRef: reference,
    /** As in `2027-01-31T12:00:00Z`. Required. */
    pointInTime: z
      .string()
      .refine(
        (text) => z.iso.datetime({ offset: true }).safeParse(text).success,
        explained("This is not a time.", 'Write it as "2027-01-31T12:00:00Z".'),
      ),
  }).optional(),
});

export const INSTANCE_TYPES = ["PRIMARY", "READ_POOL", "SECONDARY"] as const;
export type InstanceType = (typeof INSTANCE_TYPES)[number];

const cidrRange = z
  .string()
  .refine(
    (text) => z.cidrv4().safeParse(text).success,
    explained("This is not a range.", 'Write it as "203.0.113.0/24".'),
  );

const instanceSpec = strictObject({
  /** Its id in Google. A change is refused. Default: `metadata.name`. */
  resourceID: optionalText,
  /** A change is refused. Required. */
  clusterRef: reference,
  /** A change is refused. Required, unless there is `instanceTypeRef`. */
  instanceType: z.enum(INSTANCE_TYPES).optional(),
  /**
   * `external` is a type. `name` is an AlloyDBCluster, whose `clusterType` it takes. It follows a promotion; any
   * other change is refused. Default: `instanceType`.
   */
  instanceTypeRef: strictObject({
    ...referenceShape,
    /** Required, unless there is `name`. */
    external: z.enum(INSTANCE_TYPES).optional(),
  })
    .refine(isOneReference, ONE_REFERENCE)
    .optional(),
  /** `REGIONAL` has a standby. A change restarts it, and one to `ZONAL` needs approval. Default: `REGIONAL`. */
  availabilityType: z.enum(["ZONAL", "REGIONAL"]).optional(),
  /** `NEVER` stops it, and that change needs approval. A new instance must start first. Default: `ALWAYS`. */
  activationPolicy: z.enum(["ALWAYS", "NEVER"]).optional(),
  /** A change that turns clients away needs approval. Default: any client with TLS. */
  clientConnectionConfig: strictObject({
    /** Admits only the Auth Proxy and the language connectors. Default: false. */
    requireConnectors: flag,
    /** Default: `ENCRYPTED_ONLY`. */
    sslConfig: strictObject({
      /** Required. */
      sslMode: z.enum(["ENCRYPTED_ONLY", "ALLOW_UNENCRYPTED_AND_ENCRYPTED"]),
    }).optional(),
  }).optional(),
  /** Needs `ZONAL`. A change restarts it. Default: Google chooses. */
  gceZone: optionalText,
  /** A change is safe. Default: none. */
  displayName: optionalText,
  /** Google's, not Kubernetes'. A change is safe. Default: none. */
  annotations: texts,
  /** Replaces all of the instance's flags. A change may restart it. Default: left as they are. */
  databaseFlags: texts,
  /** A change restarts it. Default: Google's. */
  machineConfig: strictObject({
    /** Default: that of `machineType`. */
    cpuCount: z.int32().min(1).optional(),
    /** As in `n2-highmem-4`. Default: it follows `cpuCount`. */
    machineType: optionalText,
  }).optional(),
  /** A change to fewer nodes drops connections. Required for a read pool. */
  readPoolConfig: strictObject({
    /** 20 at most, over a cluster's pools. Required. */
    nodeCount: z.int().min(1).max(20),
  }).optional(),
  /** A change that takes access away needs approval. Default: a private address only. */
  networkConfig: strictObject({
    /** Default: false. */
    enablePublicIp: flag,
    /** Default: false. */
    enableOutboundPublicIp: flag,
    /** Who may use the public address. Default: nobody. */
    authorizedExternalNetworks: z
      .array(
        strictObject({
          /** As in `203.0.113.0/24`. Required. */
          cidrRange,
        }),
      )
      .optional(),
  }).optional(),
  /** Excludes `observabilityConfig`. A change may restart it. Default: Google's. */
  queryInsightsConfig: strictObject({
    /** The bytes kept of a query. Default: 1024. */
    queryStringLength: within(256, 4_500),
    /** The provider cannot send 0. Default: 5. */
    queryPlansPerMinute: within(0, 20),
    /** Default: Google's. */
    recordApplicationTags: flag,
    /** Default: Google's. */
    recordClientAddress: flag,
  }).optional(),
  /** Advanced query insights. A change may restart it. Default: off. */
  observabilityConfig: strictObject({
    /** Default: false. */
    enabled: flag,
    /** The bytes kept of a query. Default: Google's. */
    maxQueryStringLength: within(1_024, 100_000),
    /** Default: Google's. */
    queryPlansPerMinute: within(0, 200),
    /** Default: Google's. */
    assistiveExperiencesEnabled: flag,
    /** Default: Google's. */
    preserveComments: flag,
    /** Default: Google's. */
    recordApplicationTags: flag,
    /** Default: Google's. */
    trackActiveQueries: flag,
    /** Default: Google's. */
    trackClientAddress: flag,
    /** Default: Google's. */
    trackWaitEvents: flag,
  }).optional(),
  /** Google's pooler. A change that turns it off needs approval. Default: off. */
  connectionPoolConfig: strictObject({
    /** Default: false. */
    enabled: flag,
    /** The pooler's settings. Default: Google's. */
    flags: texts,
  }).optional(),
});

const userSpec = strictObject({
  /** Its name in the database. A change is refused. Default: `metadata.name`. */
  resourceID: optionalText,
  /** A change is refused. Required. */
  clusterRef: reference,
  /** A change is refused. Required. */
  userType: z.enum(["ALLOYDB_BUILT_IN", "ALLOYDB_IAM_USER"]),
  /** For a built-in user. A change is sent at once. Default: left as it is. */
  password: password.optional(),
  /** A change that revokes one needs approval. Default: left as they are. */
  databaseRoles: z.array(z.string().min(1)).optional(),
});

export const clusterSchema = manifestSchema("AlloyDBCluster", clusterSpec);
export const instanceSchema = manifestSchema("AlloyDBInstance", instanceSpec);
export const userSchema = manifestSchema("AlloyDBUser", userSpec);

export type ClusterManifest = z.output<typeof clusterSchema>;
export type InstanceManifest = z.output<typeof instanceSchema>;
export type UserManifest = z.output<typeof userSchema>;
export type AlloyManifest = ClusterManifest | InstanceManifest | UserManifest;

export type ClusterSpecInput = z.input<typeof clusterSpec>;
export type InstanceSpecInput = z.input<typeof instanceSpec>;
export type UserSpecInput = z.input<typeof userSpec>;
