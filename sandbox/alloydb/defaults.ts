/** What AlloyDB makes of a resource that it is sent: its defaults, and the fields that it never returns. */
import { mapValues, omit, omitBy } from "es-toolkit/object";
import { isObject, type JsonObject } from "../../components/kubernetes/schema/values.ts";

const DAYS = ["MONDAY", "TUESDAY", "WEDNESDAY", "THURSDAY", "FRIDAY", "SATURDAY", "SUNDAY"];
const PROJECT_NUMBER = 123456789012;
/** Optional in the API's own definition, so that `false` comes back. */
const OPTIONAL =
  /^(enabled|record\w+|track\w+|preserveComments|assistiveExperiencesEnabled|queryPlansPerMinute|reconciling)$/;
const MAPS = /^(labels|annotations|databaseFlags|flags)$/;

export const numbered = (name: unknown) => String(name).replace(/^projects\/[^/]+/, `projects/${PROJECT_NUMBER}`);
export const block = (value: unknown): JsonObject => (isObject(value) ? value : {});

/** As protocol buffers print JSON: a zero or an empty list is left out, and an empty message is not. */
function asProto(value: unknown, field = ""): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => asProto(item)) : undefined;
  if (!isObject(value)) return value || (OPTIONAL.test(field) ? (value ?? undefined) : undefined);
  if (MAPS.test(field)) return Object.keys(value).length > 0 ? value : undefined;
  return omitBy(mapValues(value, asProto), (item) => item === undefined);
}

export function shownCluster(stored: JsonObject): JsonObject {
  const policy = block(stored.automatedBackupPolicy);
  const network = numbered(block(stored.networkConfig).network);
  const encryptionType = block(stored.encryptionConfig).kmsKeyName
    ? "CUSTOMER_MANAGED_ENCRYPTION"
    : "GOOGLE_DEFAULT_ENCRYPTION";
  const schedule = block(policy.weeklySchedule);
  return asProto({
    databaseVersion: "POSTGRES_16",
    subscriptionType: "STANDARD",
    dataplexConfig: { enabled: true },
    ...omit(stored, ["initialUser", "displayName"]),
    network,
    networkConfig: { ...block(stored.networkConfig), network },
    encryptionInfo: { encryptionType },
    continuousBackupConfig: { enabled: true, recoveryWindowDays: 14, ...block(stored.continuousBackupConfig) },
    continuousBackupInfo: { encryptionInfo: { encryptionType }, schedule: DAYS },
    automatedBackupPolicy: {
      enabled: false,
      backupWindow: "3600s",
      location: String(stored.name).split("/")[3],
      ...(!policy.quantityBasedRetention && { timeBasedRetention: { retentionPeriod: "1209600s" } }),
      ...policy,
      weeklySchedule: { daysOfWeek: DAYS, startTimes: [{ hours: 23 }], ...block(asProto(schedule)) },
    },
  }) as JsonObject;
}

export function shownInstance(stored: JsonObject): JsonObject {
  const { instanceType, name, ipAddress } = stored;
  const [network, pooling, observing] = [
    stored.networkConfig,
    stored.connectionPoolConfig,
    stored.observabilityConfig,
  ].map(block);
  const zone = (letter: string) => ({ zoneId: `${String(name).split("/")[3]}-${letter}` });
  const availabilityType = stored.availabilityType ?? "REGIONAL";
  const records = instanceType === "SECONDARY" && !stored.queryInsightsConfig;
  const insights = {
    queryPlansPerMinute: 5,
    queryStringLength: 1_024,
    recordApplicationTags: records,
    recordClientAddress: records,
  };
  const host = String(ipAddress).split(".").at(-1);
  return asProto({
    activationPolicy: "ALWAYS",
    ...omit(stored, ["displayName", "gceZone", "availabilityType"]),
    clientConnectionConfig: { sslConfig: { sslMode: "ENCRYPTED_ONLY" }, ...block(stored.clientConnectionConfig) },
    ...(stored.activationPolicy === "NEVER" && { state: "STOPPED" }),
    ...(instanceType !== "READ_POOL" && {
      availabilityType,
      writableNode: zone("b"),
      nodes: availabilityType === "ZONAL" ? [] : [zone("c")],
    }),
    queryInsightsConfig: observing!.enabled ? {} : { ...insights, ...block(stored.queryInsightsConfig) },
    observabilityConfig: {
      enabled: false,
      maxQueryStringLength: 10_240,
      queryPlansPerMinute: 20,
      trackWaitEvents: true,
      trackWaitEventTypes: true,
      ...observing,
    },
    connectionPoolConfig: stored.connectionPoolConfig && {
      ...pooling,
      enabled: pooling!.enabled || undefined,
      poolerCount: pooling!.enabled ? 1 : 0,
    },
    publicIpAddress: network!.enablePublicIp && `203.0.113.${host}`,
    outboundPublicIpAddresses: network!.enableOutboundPublicIp && [`198.51.100.${host}`],
  }) as JsonObject;
}

export function shownUser({ name, userType, databaseRoles }: JsonObject): JsonObject {
  const roles = ((databaseRoles ?? []) as string[]).toSorted();
  return asProto({
    name,
    userType,
    databaseRoles: roles.length === 0 && userType === "ALLOYDB_IAM_USER" ? ["alloydbiamuser"] : roles,
  }) as JsonObject;
}
