/** Under plain `pulumi`, guards what the engine deletes because the program does not register it. A pass does so itself. */
import { formatFinding, HoldfastError } from "../core/findings.ts";
import { nameOfPart } from "../core/names.ts";
import { refuseDiscards } from "../runtime/approval.ts";
import { takeLastLook } from "../runtime/spare.ts";
import { isWrappedSecret, type State, type StoredResource } from "../runtime/state.ts";
import { labelOfId, manifestOf, nameOf, withClusterRenamed } from "../runtime/urns.ts";
import type { Assessed } from "./assess.ts";
import { stackOf } from "./clusters.ts";
import type { Definition } from "./load.ts";
import { effectsOf } from "./teardowns.ts";

/** By manifest id, under the present names of their clusters. */
export function storedByManifest(state: State, assessed: Assessed[]): Map<string, StoredResource[]> {
  const renames = new Map(
    assessed.flatMap(({ entry, formerClusters }) => formerClusters.map((former) => [former, entry.cluster] as const)),
  );
  const resources = [...state.resources.values()].flatMap((each) => {
    const dependencies = each.dependencies?.map((urn) => withClusterRenamed(urn, renames));
    return manifestOf(each.urn) ? { ...each, urn: withClusterRenamed(each.urn, renames), dependencies } : [];
  });
  return Map.groupBy(resources, ({ urn }) => manifestOf(urn)!);
}

export async function guardDeletions(
  definition: Definition,
  project: string,
  assessed: Assessed[],
  stored: Map<string, StoredResource[]>,
): Promise<void> {
  const paused = new Set(assessed.flatMap(({ entry, verdict }) => (verdict.paused ? entry.id : [])));
  const registered = new Set(
    assessed.flatMap(({ entry, verdict }) => verdict.phases.flat().map((part) => nameOfPart(entry.id, part))),
  );
  const doomed = [...stored].flatMap(([id, resources]) =>
    paused.has(id) ? [] : resources.filter(({ urn }) => !registered.has(nameOf(urn))),
  );
  const { spared, unknown } = await takeLastLook(doomed, stackOf(definition, project));
  const running = doomed.filter(({ urn, inputs }) => !spared.has(manifestOf(urn)!) && !isWrappedSecret(inputs.stdin));
  const discards = [...(await effectsOf(running, definition))].flatMap(([urn, effect]) =>
    refuseDiscards(manifestOf(urn)!, [effect]).map(
      (finding) => `${labelOfId(manifestOf(urn)!)}: ${formatFinding(finding)}`,
    ),
  );
  const refusals = [
    ...discards,
    ...[...spared].map(
      ([id, why]) =>
        `${labelOfId(id)} would be deleted, but ${why}. Run \`holdfast up ${definition.name}\`, which lets go of it.`,
    ),
    ...[...unknown].map(([id, why]) => `${labelOfId(id)} would be deleted, but cannot be read. ${why}`),
  ];
  if (refusals.length > 0) throw new HoldfastError(["Refused, and nothing was changed.", ...refusals].join("\n"));
}
