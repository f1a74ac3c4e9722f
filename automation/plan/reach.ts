/** Which clusters a pass must leave out, and which have a new name. */
import { withTimeout } from "es-toolkit/promise";
import { connectionOf, type Definition } from "../../components/environment/load.ts";
import { findStrangers } from "../../components/environment/placement/strangers.ts";
import { connect } from "../../components/kubernetes/client/connect.ts";
import { HoldfastError } from "../../components/core/findings.ts";
import { ownerFor } from "../../components/kubernetes/objects/ownership.ts";
import { clusterOfId } from "../../components/core/names.ts";
import { formerNamesOf } from "../../components/environment/placement/identity.ts";
import { identitiesIn } from "../../components/runtime/identities.ts";
import type { State } from "../../components/runtime/state.ts";
import { manifestOf, nameOf } from "../../components/runtime/urns.ts";

/** Among several clusters, one that hangs holds up the others for no longer than this. */
const PATIENCE_MS = 8_000;

type Clusters = Pick<Definition, "root" | "settings">;

export interface Survey {
  /** By name, why nothing is read from a cluster or written to it. */
  away: Map<string, string>;
  /** From each former name to the present one. */
  renames: Map<string, string>;
  /** State has a way into a cluster that the settings no longer have. */
  reconnects: boolean;
}

/** The provider takes minutes to give up on a cluster, and says little about why. Throws unless one answers. */
export async function findUnreachable(clusters: Clusters, names: string[]): Promise<Map<string, string>> {
  const away = new Map<string, string>();
  await Promise.all(
    names.map(async (name) => {
      const reach = async () => (await connect(connectionOf(clusters, name))).reach();
      await (names.length > 1 ? withTimeout(reach, PATIENCE_MS) : reach()).catch((error: Error) => {
        if (!(error instanceof HoldfastError) && error.name !== "TimeoutError" && !/timed out/.test(error.message))
          throw error;
        away.set(
          name,
          `Cluster ${name}: ${error instanceof HoldfastError ? error.message : `It has not answered in ${PATIENCE_MS / 1_000} s.`}`,
        );
      });
    }),
  );
  if (away.size > 0 && away.size === names.length)
    throw new HoldfastError(`${[...away.values()].join("\n")} Nothing was changed.`);
  return away;
}

export function clustersIn({ resources }: State): string[] {
  return [...new Set([...resources.keys()].flatMap((urn) => manifestOf(urn) ?? []).map(clusterOfId))];
}

export function usedClusters({ entries }: Definition): string[] {
  return [...new Set(entries.map(({ cluster }) => cluster))];
}

/** `unreachable` is of the clusters that manifests are placed on. */
export async function surveyOf(
  definition: Definition,
  project: string,
  state: State,
  unreachable: Map<string, string>,
): Promise<Survey> {
  const { settings, entries, name: environment } = definition;
  const used = usedClusters(definition);
  const leaving = clustersIn(state).filter((name) => !used.includes(name));
  const unknown = leaving.filter((name) => !Object.hasOwn(settings.clusters, name));
  const strangers = await findStrangers(definition, identitiesIn(state), [...unreachable.keys(), ...leaving]);
  const reachable = used.filter((name) => !unreachable.has(name) && !strangers.has(name));
  if (reachable.length === 0)
    throw new HoldfastError(`${[...strangers.values(), ...unreachable.values()].join("\n")} Nothing was changed.`);
  const known = leaving.filter((name) => !unknown.includes(name));
  const away = new Map([
    ...unreachable,
    ...strangers,
    ...(known.length > 0 ? await findUnreachable(definition, [...known, reachable[0]!]) : []),
  ]);

  for (const [name, why] of await findStrangers(definition, identitiesIn(state), [...used, ...away.keys()]))
    away.set(name, why);

  const renames = new Map<string, string>();
  for (const name of unknown.length > 0 ? reachable : []) {
    const cluster = await connect(connectionOf(definition, name));
    const objects = entries.flatMap((entry) => (entry.cluster === name ? entry.rendered : []));
    for (const former of await formerNamesOf(name, objects, ownerFor(project, environment, ""), (ref) =>
      cluster.get(ref),
    )) {
      if (unknown.includes(former)) renames.set(former, name);
    }
  }
  for (const name of unknown.filter((each) => !renames.has(each))) {
    const fix = `Put it back to remove its objects. If it is gone for good, run \`holdfast forget ${environment} ${name}\`.`;
    away.set(name, `Cluster ${name} is no longer in holdfast:clusters. ${fix}`);
  }

  const moved = [...state.resources.values()].some(({ type, urn, inputs }) => {
    if (type !== "pulumi:providers:kubernetes" || !reachable.includes(nameOf(urn))) return false;
    const { context, kubeconfig } = connectionOf(definition, nameOf(urn));
    return inputs.context !== context || inputs.kubeconfig !== kubeconfig;
  });
  return { away, renames, reconnects: moved || renames.size > 0 };
}

/** The ids, and those that they have in state. */
export function withFormerIds(ids: string[], { renames }: Pick<Survey, "renames">): string[] {
  return ids.flatMap((id) => [
    id,
    ...[...renames].flatMap(([former, present]) =>
      clusterOfId(id) === present ? former + id.slice(present.length) : [],
    ),
  ]);
}
