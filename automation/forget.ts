/** Drops a cluster that is gone for good from an environment's state. It touches no cluster. */
import { loadEnvironment } from "../components/environment/load.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import { clusterOfId } from "../components/kubernetes/names.ts";
import { manifestOf, nameOf } from "../components/runtime/urns.ts";
import { Engine } from "./engine.ts";
import type { PassOptions } from "./pass.ts";
import { dropping } from "./state-edits.ts";

/** Gives the ids that were, or without approval would be, forgotten. */
export async function forgetCluster(
  root: string,
  name: string,
  cluster: string,
  { approve, ...options }: Omit<PassOptions, "approve"> & { approve(ids: string[]): Promise<boolean> },
): Promise<{ ids: string[]; forgotten: boolean }> {
  const placed = (await loadEnvironment(root, name)).entries.find((entry) => entry.cluster === cluster);
  if (placed)
    throw new HoldfastError(
      `${placed.source.file} is still placed on ${cluster}. Take the cluster out of every placement first.`,
    );
  await using engine = await Engine.open(root, name, options);
  const isThere = ({ urn, type }: { urn: string; type: string }) =>
    type === "pulumi:providers:kubernetes"
      ? urn.includes("::holdfast:index:Environment$") && nameOf(urn) === cluster
      : clusterOfId(manifestOf(urn) ?? "") === cluster;

  const ids = [
    ...new Set(
      [...(await engine.state()).resources.values()].filter(isThere).flatMap(({ urn }) => manifestOf(urn) ?? []),
    ),
  ];
  if (ids.length === 0) throw new HoldfastError(`The state of ${name} has nothing on a cluster named ${cluster}.`);
  if (!(await approve(ids))) return { ids, forgotten: false };

  await engine.editState(dropping(isThere));
  return { ids, forgotten: true };
}
