/** Finds the contexts that lead to another cluster than the one that a stack was applied to. */
import { unanswered } from "../../core/errors.ts";
import { HoldfastError } from "../../core/findings.ts";
import type { Identities } from "../../runtime/identities.ts";
import { clusterNamed, connectionOf } from "../clusters.ts";
import type { Definition } from "../load.ts";
import { isKnownAs } from "./identity.ts";

type Clusters = Pick<Definition, "root" | "name" | "settings">;

/** By name, why each must be left alone. One that does not answer is left to whatever reads it next. */
export async function findStrangers(
  definition: Clusters,
  { clusters }: Identities,
  away: string[] = [],
): Promise<Map<string, string>> {
  const strangers = new Map<string, string>();
  async function check(name: string): Promise<void> {
    const [known, connection] = [clusters[name]!, connectionOf(definition, name)];
    const cluster = await clusterNamed(definition, name);
    if (await isKnownAs(known, cluster)) return;
    strangers.set(
      name,
      `Cluster ${name}: The context "${connection.context}" leads to another cluster (at ${cluster.server}) than the one that ${definition.name} was applied to (then at ${known.server}). ` +
        `Point it at that one again. If that one is gone for good, run \`holdfast forget ${definition.name} ${name}\`.`,
    );
  }
  const names = Object.keys(clusters).filter((name) => name in definition.settings.clusters && !away.includes(name));
  await Promise.all(names.map((name) => check(name).catch(unanswered)));
  return strangers;
}

export async function refuseStrangers(definition: Clusters, identities: Identities, away?: string[]): Promise<void> {
  const strangers = await findStrangers(definition, identities, away);
  if (strangers.size > 0) throw new HoldfastError(`${[...strangers.values()].join("\n")} Nothing was changed.`);
}
