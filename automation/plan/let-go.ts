/** Readies state for deletions, right before the engine runs them. */
import { stackOf } from "../../components/environment/clusters.ts";
import type { Subject } from "../../components/environment/load.ts";
import { takeLastLook } from "../../components/runtime/spare.ts";
import type { State, StoredResource } from "../../components/runtime/state.ts";
import { manifestOf, withClusterRenamed } from "../../components/runtime/urns.ts";
import type { Engine } from "../pulumi/engine.ts";
import type { Failure } from "../pulumi/events.ts";
import { changing } from "../pulumi/state-edits.ts";
import { areCopies } from "./lineage.ts";

export interface LetGo {
  /** The URNs that the engine will now only forget. */
  retained: Set<string>;
  /** The manifests whose objects cannot be read, and so must not be deleted. */
  failures: Failure[];
}

/**
 * What is no longer its manifest's is marked to be retained. A later stage no longer depends on what an earlier one
 * deletes, since the engine would keep that for as long as the later one is left out.
 */
export async function letGo(engine: Engine, subject: Subject, state: State, doomed: StoredResource[]): Promise<LetGo> {
  const { spared, unknown } = await takeLastLook(doomed, stackOf(subject, engine.project.name));
  const urns = new Set(doomed.map(({ urn }) => urn));
  const retained = new Set([...urns].filter((urn) => spared.has(manifestOf(urn)!)));
  const isStageTie = (from: string, to: string) => urns.has(to) && areCopies(manifestOf(from) ?? "", manifestOf(to)!);
  const hasStageTies = [...state.resources.values()].some(({ urn, dependencies }) =>
    dependencies?.some((other) => isStageTie(urn, other)),
  );
  if (retained.size > 0 || hasStageTies) {
    const present = (urn: string) => withClusterRenamed(urn, engine.reach.renames);
    await engine.editState(
      changing((each) => ({
        ...each,
        ...(retained.has(present(each.urn)) && { retainOnDelete: true }),
        dependencies: each.dependencies?.filter((other) => !isStageTie(present(each.urn), present(other))),
      })),
    );
  }
  const failures = [...unknown].map(([id, why]) => ({
    id,
    message: `It was not deleted, since it cannot be read. ${why}`,
  }));
  return { retained, failures };
}
