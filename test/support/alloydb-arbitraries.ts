/** Random specs that are valid, and that any other of their sort can be edited into. */
import * as fc from "fast-check";

const some = <T extends object>(shape: { [Key in keyof T]: fc.Arbitrary<T[Key]> }) =>
  fc.record(shape, { requiredKeys: [], noNullPrototype: true });
const all = <T extends object>(shape: { [Key in keyof T]: fc.Arbitrary<T[Key]> }) =>
  fc.record(shape, { noNullPrototype: true });
const one = fc.constantFrom;
const [flag, word, hours, day] = [fc.boolean(), one("a", "b", "c"), one(0, 3, 23), one("MONDAY", "FRIDAY", "SUNDAY")];

export const labels = some({ team: word, tier: word, "app.kubernetes.io/name": one("Shop") });

export const clusterSpec = some({
  displayName: word,
  databaseVersion: one("POSTGRES_16"),
  initialUser: all({ password: all({ value: one("first-pass", "second-pass") }) }),
  maintenanceUpdatePolicy: some({
    maintenanceWindows: fc.array(all({ day, startTime: all({ hours: one(1, 3, 23) }) }), { maxLength: 1 }),
  }),
  continuousBackupConfig: some({ enabled: flag, recoveryWindowDays: one(1, 14, 35) }),
  automatedBackupPolicy: fc
    .tuple(
      some({
        enabled: flag,
        backupWindow: one("1800s", "3600s"),
        labels: some({ keep: word }),
        weeklySchedule: fc.record(
          {
            daysOfWeek: fc.uniqueArray(day, { minLength: 1 }),
            startTimes: fc.array(some({ hours }), { minLength: 1, maxLength: 2 }),
          },
          { requiredKeys: ["startTimes"], noNullPrototype: true },
        ),
      }),
      one({}, { quantityBasedRetention: { count: 3 } }, { timeBasedRetention: { retentionPeriod: "86400s" } }),
    )
    .map(([policy, retention]) => ({ ...policy, ...retention })),
});

const ranges = fc
  .uniqueArray(one("203.0.113.0/24", "198.51.100.0/30"))
  .map((list) => list.map((cidrRange) => ({ cidrRange })));

export const instanceSpec = (isPool: boolean) =>
  fc
    .tuple(
      some({
        displayName: word,
        annotations: some({ note: word }),
        // A read pool that is created with none gets the primary's, and loses them only on the next pass.
        databaseFlags: some({ max_connections: one("100", "200"), log_statement: one("all") }).filter(
          (flags) => !isPool || Object.keys(flags).length > 0,
        ),
        machineConfig: one(
          {},
          { cpuCount: 2 },
          { cpuCount: 8 },
          { machineType: "n2-highmem-4" },
          { cpuCount: 16, machineType: "c4a-highmem-16-lssd" },
        ),
        queryInsightsConfig: some({
          queryStringLength: one(256, 1_024),
          queryPlansPerMinute: one(1, 5),
          recordApplicationTags: flag,
          recordClientAddress: flag,
        }),
        connectionPoolConfig: some({ enabled: flag, flags: some({ pool_mode: one("session", "transaction") }) }),
        networkConfig: fc.oneof(
          some({
            enablePublicIp: one(false),
            enableOutboundPublicIp: isPool ? one(false) : flag,
            authorizedExternalNetworks: one([]),
          }),
          all({ enablePublicIp: one(true), authorizedExternalNetworks: ranges }),
        ),
      }),
      isPool
        ? one<object[]>(
            { readPoolConfig: { nodeCount: 1 }, availabilityType: "ZONAL" },
            { readPoolConfig: { nodeCount: 3 } },
          )
        : one<object[]>(
            {},
            { availabilityType: "REGIONAL" },
            { availabilityType: "ZONAL" },
            { availabilityType: "ZONAL", gceZone: "europe-west1-d" },
          ),
    )
    .map(([common, own]) => ({ ...common, ...own }));

export const userSpec = some({
  databaseRoles: fc.array(one("pg_read_all_data", "alloydbsuperuser", "pg_monitor"), { maxLength: 3 }),
  password: all({ value: one("first-pass", "second-pass") }),
});
