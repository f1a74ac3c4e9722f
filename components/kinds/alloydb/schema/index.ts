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
const encryptionConfig = strictObject({ kmsKeyNameRef: reference.optional() }).optional();

const clusterSpec = strictObject({
  /** Default: `metadata.name`. */
  resourceID: optionalText,
  projectRef: strictObject({ ...referenceShape, kind: z.literal("Project").optional() }).refine(
    isOneReference,
    ONE_REFERENCE,
  ),
  location: z
    .string()
    .refine(
      (text) => /^[a-z]+(-[a-z]+)+\d+$/.test(text),
      explained("This is not a region.", 'Use one such as "europe-west1".'),
    ),
  networkRef: reference.optional(),
  networkConfig: strictObject({ networkRef: reference, allocatedIpRange: optionalText }).optional(),
  clusterType: z.enum(["PRIMARY", "SECONDARY"]).default("PRIMARY"),
  secondaryConfig: strictObject({ primaryClusterNameRef: reference }).optional(),
  databaseVersion: z
    .string()
    .refine((text) => /^POSTGRES_\d\d$/.test(text), explained("This is not a version.", 'Write it as "POSTGRES_16".'))
    .optional(),
  displayName: optionalText,
  /** `FORCE` takes the instances along, when `holdfast.dev/delete-data` asks for a deletion at all. */
  deletionPolicy: z.enum(["DEFAULT", "FORCE"]).default("DEFAULT"),
  encryptionConfig,
  initialUser: strictObject({ user: optionalText, password }).optional(),
  maintenanceUpdatePolicy: strictObject({
    maintenanceWindows: z
      .array(
        strictObject({ day, startTime: strictObject({ hours, minutes: within(0, 59), seconds: zero, nanos: zero }) }),
      )
      .max(1)
      .optional(),
  }).optional(),
  automatedBackupPolicy: strictObject({
    enabled: flag,
    backupWindow: seconds
      .refine((text) => Number.parseInt(text) >= 300, explained("This window is too short.", 'Use "300s" or more.'))
      .optional(),
    location: optionalText,
    labels: texts,
    encryptionConfig,
    quantityBasedRetention: strictObject({ count: z.int32().min(1) }).optional(),
    timeBasedRetention: strictObject({ retentionPeriod: seconds }).optional(),
    weeklySchedule: strictObject({
      daysOfWeek: z.array(day).min(1).optional(),
      startTimes: z.array(strictObject({ hours, minutes: zero, seconds: zero, nanos: zero })).min(1),
    }).optional(),
  }).optional(),
  continuousBackupConfig: strictObject({
    enabled: flag,
    recoveryWindowDays: within(1, 35),
    encryptionConfig,
  }).optional(),
  restoreBackupSource: strictObject({ backupNameRef: reference }).optional(),
  restoreContinuousBackupSource: strictObject({
    clusterRef: reference,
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
  /** Default: `metadata.name`. */
  resourceID: optionalText,
  clusterRef: reference,
  instanceType: z.enum(INSTANCE_TYPES).optional(),
  /** `external` is a type. `name` is an AlloyDBCluster, whose `clusterType` it takes. */
  instanceTypeRef: strictObject({ ...referenceShape, external: z.enum(INSTANCE_TYPES).optional() })
    .refine(isOneReference, ONE_REFERENCE)
    .optional(),
  availabilityType: z.enum(["ZONAL", "REGIONAL"]).optional(),
  gceZone: optionalText,
  displayName: optionalText,
  annotations: texts,
  /** Replaces all of the instance's flags. */
  databaseFlags: texts,
  machineConfig: strictObject({ cpuCount: z.int32().min(1).optional(), machineType: optionalText }).optional(),
  readPoolConfig: strictObject({ nodeCount: z.int().min(1).max(20) }).optional(),
  networkConfig: strictObject({
    enablePublicIp: flag,
    enableOutboundPublicIp: flag,
    authorizedExternalNetworks: z.array(strictObject({ cidrRange })).optional(),
  }).optional(),
  queryInsightsConfig: strictObject({
    queryStringLength: within(256, 4_500),
    queryPlansPerMinute: within(0, 20),
    recordApplicationTags: flag,
    recordClientAddress: flag,
  }).optional(),
  observabilityConfig: strictObject({
    enabled: flag,
    maxQueryStringLength: within(1_024, 100_000),
    queryPlansPerMinute: within(0, 200),
    assistiveExperiencesEnabled: flag,
    preserveComments: flag,
    recordApplicationTags: flag,
    trackActiveQueries: flag,
    trackClientAddress: flag,
    trackWaitEvents: flag,
  }).optional(),
  connectionPoolConfig: strictObject({ enabled: flag, flags: texts }).optional(),
});

const userSpec = strictObject({
  /** Default: `metadata.name`. */
  resourceID: optionalText,
  clusterRef: reference,
  userType: z.enum(["ALLOYDB_BUILT_IN", "ALLOYDB_IAM_USER"]),
  password: password.optional(),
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
