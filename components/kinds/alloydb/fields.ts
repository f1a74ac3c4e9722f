/** Lays what a manifest sets over what Google has, and finds what that changes. Pure. */
import { mapValues, omit, omitBy, pick } from "es-toolkit/object";
import { isEqual } from "es-toolkit/predicate";
import { type Difference, differences } from "../../core/compare.ts";
import { isObject, type JsonObject } from "../../kubernetes/schema/values.ts";
import { fitMachine, type Machine } from "./machines.ts";
import type { Sort, Wanted } from "./wanted.ts";

/** What can be changed in place, with the leaves of each block that can be written. */
const WRITABLE: Record<Sort, Record<string, string[] | undefined>> = {
  cluster: {
    clusterType: undefined,
    databaseVersion: undefined,
    subscriptionType: undefined,
    dataplexConfig: ["enabled"],
    displayName: undefined,
    networkConfig: ["network", "allocatedIpRange"],
    maintenanceUpdatePolicy: ["maintenanceWindows"],
    automatedBackupPolicy:
      "enabled backupWindow location labels encryptionConfig quantityBasedRetention timeBasedRetention weeklySchedule".split(
        " ",
      ),
    continuousBackupConfig: ["enabled", "recoveryWindowDays", "encryptionConfig"],
  },
  instance: {
    activationPolicy: undefined,
    clientConnectionConfig: ["requireConnectors", "sslConfig"],
    availabilityType: undefined,
    gceZone: undefined,
    displayName: undefined,
    databaseFlags: undefined,
    machineConfig: ["cpuCount", "machineType"],
    readPoolConfig: ["nodeCount"],
    networkConfig: [
      "enablePublicIp",
      "enableOutboundPublicIp",
      "authorizedExternalNetworks",
      "allocatedIpRangeOverride",
    ],
    queryInsightsConfig: ["queryStringLength", "queryPlansPerMinute", "recordApplicationTags", "recordClientAddress"],
    observabilityConfig: [
      ..."enabled maxQueryStringLength queryPlansPerMinute assistiveExperiencesEnabled preserveComments".split(" "),
      ..."recordApplicationTags trackActiveQueries trackClientAddress trackWaitEvents trackWaitEventTypes".split(" "),
    ],
    connectionPoolConfig: ["enabled", "flags"],
  },
  user: { databaseRoles: undefined },
};

/** Google may not return these, and then only the last applied manifest can tell whether they changed. */
const UNRETURNED = ["displayName", "gceZone"];
/** The provider manages these key by key, so that the keys of other tools survive. */
export const MAPS = ["labels", "annotations"];

export const writableFieldsOf = (sort: Sort) => Object.keys(WRITABLE[sort]);

/** What Google has, as far as it can be written. */
export function writableIn(sort: Sort, live: JsonObject): JsonObject {
  const fields = mapValues(WRITABLE[sort], (leaves, field) => {
    const value = live[field];
    const known = leaves && isObject(value) ? pick(value, leaves) : value;
    // Google adds where its certificate comes from.
    return isObject(known) && isObject(known.sslConfig)
      ? { ...known, sslConfig: pick(known.sslConfig, ["sslMode"]) }
      : known;
  });
  return omitBy(fields, (value) => value === undefined);
}

function overlay(live: unknown, wanted: unknown, field: string): unknown {
  if (!isObject(live) || !isObject(wanted) || /^(labels|flags|databaseFlags)$/.test(field)) return wanted;
  return { ...live, ...mapValues(wanted, (value, key) => overlay(live[key], value, key)) };
}

/** A block is sent whole, and the provider fills in other defaults than Google's. */
function complete({ sort, body }: Wanted, field: string, live: unknown, exists: boolean): unknown {
  const [wanted, merged] = [body[field] as JsonObject, overlay(live, body[field], field) as JsonObject];
  switch (field) {
    case "machineConfig":
      return fitMachine(wanted, live as Machine);
    case "automatedBackupPolicy":
      if (wanted.timeBasedRetention) return omit(merged, ["quantityBasedRetention"]);
      return merged.quantityBasedRetention
        ? omit(merged, ["timeBasedRetention"])
        : { timeBasedRetention: { retentionPeriod: "1209600s" }, ...merged };
    case "continuousBackupConfig":
      return { enabled: !exists, ...merged };
    case "queryInsightsConfig":
      return { queryStringLength: 1_024, queryPlansPerMinute: 5, ...merged };
    case "connectionPoolConfig":
      return { enabled: false, ...merged };
    case "networkConfig": {
      // The live network has the project's number, and the guards have made sure that it is the same one.
      if (sort === "cluster") return { ...merged, ...pick(isObject(live) ? live : {}, ["network"]) };
      const { authorizedExternalNetworks: ranges, ...rest } = merged;
      return {
        enablePublicIp: false,
        ...rest,
        ...(!!rest.enablePublicIp && !isNothing(ranges) && { authorizedExternalNetworks: ranges }),
      };
    }
    default:
      return merged;
  }
}

/** Google leaves out `false`, 0 and whatever is empty. A list keeps its length, since midnight is `{}`. */
function withoutZeros(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map((item) => withoutZeros(item) ?? {}) : undefined;
  if (!isObject(value)) return value || undefined;
  const rest = omitBy(mapValues(value, withoutZeros), (item) => item === undefined);
  return Object.keys(rest).length > 0 ? rest : undefined;
}

export const isNothing = (value: unknown) => withoutZeros(value) === undefined;

/** An absent block is one of zeros, so that each gap is a leaf. */
function gapsBetween(from: unknown, to: unknown, field: string): Difference[] {
  const like = (other: unknown) => (Array.isArray(other) ? [] : isObject(other) ? {} : undefined);
  return differences(from ?? like(to), to, [field]).filter(
    (gap) => typeof gap.path.at(-1) === "number" || !isEqual(withoutZeros(gap.from), withoutZeros(gap.to)),
  );
}

export interface Comparison {
  /** Each field that the manifest sets, completed from Google's. */
  fields: JsonObject;
  gaps: (Difference & { drift: boolean })[];
}

/** `applied` is the body that was last applied. */
export function compare(wanted: Wanted, live: JsonObject | undefined, applied: JsonObject | undefined): Comparison {
  const { sort, body } = wanted;
  const current = writableIn(sort, live ?? {});
  const given = writableFieldsOf(sort).filter((field) => field in body);
  const fields = Object.fromEntries(given.map((field) => [field, complete(wanted, field, current[field], !!live)]));
  if (!live) return { fields, gaps: [] };

  const inFields = given.flatMap((field) => {
    const unreturned = UNRETURNED.includes(field) && current[field] === undefined;
    return gapsBetween(unreturned ? (applied ?? body)[field] : current[field], fields[field], field);
  });
  const inMaps = MAPS.flatMap((field) => {
    const [was, is, to] = [applied, live, body].map((each) => (each?.[field] ?? {}) as JsonObject);
    return differences(pick(is!, Object.keys({ ...was, ...to })), to, [field]);
  });
  const gaps = [...inFields, ...inMaps].map((gap) => ({
    ...gap,
    drift: !!applied && isEqual(applied[gap.path[0]!], body[gap.path[0]!]),
  }));
  return { fields, gaps };
}
