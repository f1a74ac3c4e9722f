import type { Procedure } from "../core/procedure.ts";
import { KINDS } from "../kinds/index.ts";
import type { Job } from "../runtime/steps/input.ts";
import { awaitStage } from "./placement/stages.ts";

export async function findProcedure({ kind, procedure }: Pick<Job, "kind" | "procedure">): Promise<Procedure> {
  const behaviours = await Promise.all(KINDS.filter((each) => each.kind === kind).map((each) => each.load()));
  const found = [awaitStage, ...behaviours.flatMap(({ procedures = [] }) => procedures)].find(
    ({ name }) => name === procedure,
  );
  if (!found) throw new Error(`This version of holdfast has no procedure "${procedure}" for a ${kind}.`);
  return found;
}
