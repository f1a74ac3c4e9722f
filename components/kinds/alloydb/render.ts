/** The arguments of the `gcp.alloydb` resources. Pure. */
import { omitBy, pick } from "es-toolkit/object";
import type { JsonObject } from "../../kubernetes/schema/values.ts";
import type { Applied } from "./checkpoint.ts";
import { type Comparison, isNothing, MAPS, writableFieldsOf } from "./fields.ts";
import { clusterIn, idIn } from "./names.ts";
import type { Sort } from "./wanted.ts";

/** Sent when the resource is created, and hidden from the provider ever after. A change to most would replace it. */
const FIXED: Record<Sort, string[]> = {
  cluster:
    "clusterId location project encryptionConfig restoreBackupSource restoreContinuousBackupSource secondaryConfig initialUser".split(
      " ",
    ),
  instance: ["cluster", "instanceId", "instanceType"],
  user: ["cluster", "userId", "userType", "password"],
};
/** No manifest has these, and the provider would clear them or replace the cluster. */
const FOREIGN: Partial<Record<Sort, string[]>> = {
  cluster: ["pscConfig", "restoreBackupdrBackupSource", "restoreBackupdrPitrSource"],
};

export interface Arguments {
  args: JsonObject;
  ignoreChanges: string[];
}

/**
 * The provider sees a field only while it differs from Google's by holdfast's own comparison. Left to itself it would
 * clear what is unset, and write for ever what Google returns in another form.
 */
export function argumentsOf(
  { sort, name, body, deletes, force }: Applied,
  { fields, gaps }: Comparison,
  exists: boolean,
): Arguments {
  const [, project, , location] = name.split("/");
  const own =
    sort === "cluster"
      ? {
          project,
          location,
          clusterId: idIn(name),
          deletionProtection: !deletes,
          deletionPolicy: force ? "FORCE" : "DEFAULT",
          skipAwaitMajorVersionUpgrade: false,
        }
      : { cluster: clusterIn(name), [`${sort}Id`]: idIn(name) };
  const changing = new Set(gaps.map(({ path }) => path[0]));
  // A promotion is the type changing while the primary's name goes.
  if (changing.has("clusterType")) changing.add("secondaryConfig");
  // Google returns no block for one that is all off, except where off is not the default.
  const given = omitBy(
    fields,
    (value, field) => isNothing(value) && !changing.has(field) && !/^(continuousBackup|dataplex)Config$/.test(field),
  );
  // Earlier providers update a user by sending it whole, with the password in their state. So a step sets the roles.
  if (sort === "user") changing.clear();
  const maps = omitBy(pick(body, MAPS), (map) => Object.keys(map as object).length === 0);
  const { automatedBackupPolicy } = given;
  return {
    args: {
      ...pick(body, FIXED[sort]),
      ...given,
      ...maps,
      ...own,
      ...(!!automatedBackupPolicy && { automatedBackupPolicy: renameDays(automatedBackupPolicy as JsonObject) }),
    },
    ignoreChanges: exists
      ? [...FIXED[sort], ...(FOREIGN[sort] ?? []), ...writableFieldsOf(sort)].filter((field) => !changing.has(field))
      : [],
  };
}

function renameDays({ weeklySchedule, ...policy }: JsonObject): JsonObject {
  if (!weeklySchedule) return policy;
  const { daysOfWeek: daysOfWeeks, startTimes } = weeklySchedule as JsonObject;
  return { ...policy, weeklySchedule: { daysOfWeeks, startTimes } };
}
