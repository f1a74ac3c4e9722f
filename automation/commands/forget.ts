/** Drops a cluster that is gone for good from an environment's state. It touches no cluster. */
import { mapValues, omitBy } from "es-toolkit/object";
import { HoldfastError } from "../../components/core/findings.ts";
import { clusterOfId } from "../../components/core/names.ts";
import { loadEnvironment } from "../../components/environment/load.ts";
import { findStrangers } from "../../components/environment/placement/strangers.ts";
import { identitiesIn, identitiesSchema } from "../../components/runtime/identities.ts";
import { ENVIRONMENT_TYPE, manifestOf, nameOf } from "../../components/runtime/urns.ts";
import type { PassOptions } from "../plan/pass.ts";
import { Engine } from "../pulumi/engine.ts";
import { changing, dropping, type Resource } from "../pulumi/state-edits.ts";

/** Gives the ids that were, or without approval would be, forgotten. */
export async function forgetCluster(
  root: string,
  name: string,
  cluster: string,
  { approve, ...options }: Omit<PassOptions, "approve"> & { approve(ids: string[]): Promise<boolean> },
): Promise<{ ids: string[]; forgotten: boolean }> {
  const definition = await loadEnvironment(root, name);
  await using engine = await Engine.open(root, name, options);
  await engine.requireNoPause();
  const state = await engine.state();
  const placed = definition.entries.find((entry) => entry.cluster === cluster);
  if (placed && !(await findStrangers(definition, identitiesIn(state))).has(cluster))
    throw new HoldfastError(
      `${placed.source.file} is still placed on ${cluster}. Take the cluster out of every placement first.`,
    );
  const isThere = ({ urn, type }: { urn: string; type: string }) =>
    type === "pulumi:providers:kubernetes"
      ? urn.includes("::holdfast:index:Environment$") && nameOf(urn) === cluster
      : clusterOfId(manifestOf(urn) ?? "") === cluster;

  const ids = [...new Set([...state.resources.values()].filter(isThere).flatMap(({ urn }) => manifestOf(urn) ?? []))];
  if (ids.length === 0 && !placed)
    throw new HoldfastError(`The state of ${name} has nothing on a cluster named ${cluster}.`);
  if (!(await approve(ids))) return { ids, forgotten: false };

  await engine.editState((exported) => changing(withoutIdentitiesOf(cluster))(dropping(isThere)(exported)));
  return { ids, forgotten: true };
}

function withoutIdentitiesOf(cluster: string): (resource: Resource) => Resource {
  return (resource) => {
    if (resource.type !== ENVIRONMENT_TYPE) return resource;
    const identities = mapValues(identitiesSchema.parse(resource.outputs?.identities ?? {}), (records) =>
      omitBy(records, (_value, id) => clusterOfId(String(id)) === cluster),
    );
    return { ...resource, outputs: { ...resource.outputs, identities } };
  };
}
