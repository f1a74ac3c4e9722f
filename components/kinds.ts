import { alloyDbKinds } from "./alloydb/index.ts";
import { backupKinds } from "./backup/index.ts";
import type { Job } from "./kubernetes/job.ts";
import type { Kind } from "./kubernetes/kind.ts";
import type { Procedure } from "./kubernetes/procedure.ts";
import { rabbitmqKind } from "./rabbitmq/index.ts";
import { teamCityKind } from "./teamcity/index.ts";
import { topologyKinds } from "./topology/index.ts";

/** Every kind that holdfast runs in place of an operator. */
export const KINDS: readonly Kind[] = [rabbitmqKind, ...topologyKinds, teamCityKind, ...backupKinds, ...alloyDbKinds];

export async function findProcedure({ kind, procedure }: Pick<Job, "kind" | "procedure">): Promise<Procedure> {
  const behaviours = await Promise.all(KINDS.filter((each) => each.kind === kind).map((each) => each.load()));
  const found = behaviours.flatMap(({ procedures = [] }) => procedures).find(({ name }) => name === procedure);
  if (!found) throw new Error(`This version of holdfast has no procedure "${procedure}" for a ${kind}.`);
  return found;
}
