import { writeFile } from "node:fs/promises";
import { relative } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { memoize } from "es-toolkit/function";
import { HoldfastError, isRefusal } from "../core/findings.ts";
import { idOf } from "../core/names.ts";
import { labelOf, refOf } from "../core/objects.ts";
import { effectsIn, type ProviderMaker } from "../core/parts.ts";
import { formatProblem, InvalidInput, type Problem, problemAt } from "../manifests/problems.ts";
import { refuseDiscards, refuseLoss } from "../runtime/approval.ts";
import { declare, type Site } from "../runtime/declare.ts";
import { type Directions, readDirections } from "../runtime/directions.ts";
import { identitiesIn } from "../runtime/identities.ts";
import { readOwnPause, readOwnState } from "../runtime/own-state.ts";
import { Paused } from "../runtime/pause.ts";
import { declarePaused, stillThere } from "../runtime/paused.ts";
import { ClusterProvider } from "../runtime/provider.ts";
import { runError } from "../runtime/run-error.ts";
import { perishableNamespacesIn, type State, type StoredResource } from "../runtime/state.ts";
import { ENVIRONMENT_TYPE, labelOfId } from "../runtime/urns.ts";
import { type Assessed, assessEnvironment, isRefused } from "./assess.ts";
import { connectionOf, stackOf } from "./clusters.ts";
import { guardDeletions, storedByManifest } from "./deletions.ts";
import { checkHandovers } from "./handover.ts";
import { type Definition, loadEnvironment } from "./load.ts";
import { addStages } from "./placement/staging.ts";
import { refuseStrangers } from "./placement/strangers.ts";
import { identitiesAfter } from "./record.ts";
import { reportOf } from "./report.ts";
import { refuseOtherSettings } from "./settings.ts";

/** Everything under `stacks/<name>/`, on the clusters that `stacks/Pulumi.<name>.yaml` names. */
export class Environment extends pulumi.ComponentResource {
  constructor(name: string, opts?: pulumi.ComponentResourceOptions) {
    super(ENVIRONMENT_TYPE, name, {}, opts);
  }

  protected override async initialize(_args: pulumi.Inputs, _opts?: unknown, name = ""): Promise<void> {
    try {
      const definition = await loadEnvironment(relative(".", pulumi.getRootDirectory()), name);
      const [directions, config] = [readDirections(), pulumi.runtime.allConfig()];
      refuseOtherSettings(definition.settings, config, name);
      const [state] = directions ? [] : await Promise.all([readOwnState(), heedPause(name)]);
      const { identities, excluded, away } = directions ?? { identities: identitiesIn(state!), excluded: [], away: [] };
      await refuseStrangers(definition, identities, away);
      const assessed = await assessEnvironment(definition, {
        project: pulumi.getProject(),
        config,
        identities,
        adopting: directions?.adopt,
        skip: excluded,
        only: directions?.only,
        away,
      });
      addStages(assessed, definition, !directions || pulumi.runtime.isDryRun());
      const admitted = await admit(definition, assessed, directions);
      const known = directions
        ? { ...directions, paused: new Map() }
        : await consultState(definition, admitted, state!);
      const done = pulumi.all(register(this, definition, admitted, known).map(({ urn }) => urn));
      const record = () => identitiesAfter(definition, admitted, config, { identities, excluded, away });
      this.registerOutputs({ identities: pulumi.runtime.isDryRun() ? identities : done.apply(record) });
    } catch (error) {
      if (error instanceof InvalidInput) throw runError(error.problems.map(shown).join("\n"));
      throw error instanceof HoldfastError ? runError(error.message) : error;
    }
  }
}

async function heedPause(environment: string): Promise<void> {
  const pause = await readOwnPause();
  if (!pause?.paused) return;
  if (!pulumi.runtime.isDryRun()) throw new Paused(pause, environment);
  void pulumi.log.warn(`${new Paused(pause, environment).headline} An update would be refused.`);
}

/** The program runs in the folder of its entry point, but people start Pulumi in the project's. */
function shown(problem: Problem): string {
  return formatProblem({ ...problem, file: relative(pulumi.getRootDirectory(), problem.file) });
}

/**
 * Decides what is registered, before anything is. Whatever is left out Pulumi would delete, so a refusal ends the
 * whole run unless a pass has excluded that manifest, or is only previewing and will exclude it.
 */
async function admit(definition: Definition, assessed: Assessed[], directions?: Directions): Promise<Assessed[]> {
  if (directions?.revision && directions.revision !== definition.revision) {
    throw new HoldfastError("The manifests changed during this pass, so nothing was applied. Run it again.");
  }
  if (directions?.report && pulumi.runtime.isDryRun()) {
    await writeFile(directions.report, JSON.stringify(reportOf(assessed)));
    return assessed.filter((each) => !isRefused(each) && !each.verdict.paused);
  }

  const found = assessed.flatMap(({ entry, loss, verdict: { findings, phases } }) => {
    const ungated = directions
      ? []
      : [...refuseLoss(entry.id, loss?.what, loss?.backups), ...refuseDiscards(entry.id, effectsIn(phases))];
    return [...findings, ...ungated].map((finding) => problemAt(entry, finding));
  });
  const refusals = found.filter(isRefusal).map(shown);
  if (refusals.length > 0) throw new HoldfastError(["Refused, and nothing was changed.", ...refusals].join("\n"));
  if (directions) checkApprovals(assessed, directions);
  else explain(assessed, [...definition.warnings, ...found]);
  return assessed;
}

/** The cluster may have moved on since the plan was shown. */
function checkApprovals(assessed: Assessed[], { approved, accepted }: Directions): void {
  const { loss } = assessed.find((each) => each.loss && !accepted.includes(each.entry.id)) ?? {};
  if (loss) throw new HoldfastError(`${loss.what}, and the plan lacked that. Run it again.`);
  for (const { entry, verdict } of assessed.filter((each) => !approved.includes(each.entry.id))) {
    if (verdict.paused)
      throw new HoldfastError(`${labelOfId(entry.id)} is paused, and the plan lacked that. Run it again.`);
    for (const effect of effectsIn(verdict.phases)) {
      if (effect.impact !== "destructive") continue;
      const label = labelOf(refOf(entry.manifest));
      throw new HoldfastError(`${label} now needs a step that the plan lacked: ${effect.summary}. Run it again.`);
    }
  }
}

/** Under plain `pulumi`, the log is the only place to say these things. */
function explain(assessed: Assessed[], warnings: Problem[]): void {
  for (const problem of warnings) void pulumi.log.warn(shown(problem));
  for (const { manifest, verdict } of assessed) {
    const label = labelOf(refOf(manifest));
    if (verdict.paused) void pulumi.log.warn(`${label} is paused, and is left as it is.`);
    for (const effect of effectsIn(verdict.phases)) {
      void pulumi.log.info(`${label}: ${effect.summary} (${[effect.impact, effect.stake].filter(Boolean).join(": ")})`);
    }
  }
}

interface Known extends Pick<Directions, "away" | "perishable"> {
  /** By id, what state has of each paused manifest. */
  paused: Map<string, StoredResource[]>;
}

/** What a pass sees to from outside, the program does itself under plain `pulumi`. */
async function consultState(definition: Definition, assessed: Assessed[], state: State): Promise<Known> {
  checkHandovers(assessed);
  const stored = storedByManifest(state, assessed);
  await guardDeletions(definition, pulumi.getProject(), assessed, stored);
  const { clusterNamed } = stackOf(definition, pulumi.getProject());
  const paused = assessed
    .filter(({ verdict }) => verdict.paused)
    .map(
      async ({ entry: { id, cluster } }) =>
        [id, await stillThere(stored.get(id) ?? [], await clusterNamed(cluster))] as const,
    );
  return { away: [], perishable: perishableNamespacesIn(state), paused: new Map(await Promise.all(paused)) };
}

function register(
  environment: Environment,
  definition: Definition,
  admitted: Assessed[],
  known: Known,
): pulumi.Resource[] {
  const { away, perishable, paused } = known;
  const providerOf = memoize(
    (cluster: string) => new ClusterProvider(cluster, connectionOf(definition, cluster), { parent: environment }),
  );
  // An excluded manifest's objects still need their provider.
  for (const { cluster } of definition.entries) if (!away.includes(cluster)) providerOf(cluster);

  const shared = memoize((make: ProviderMaker) => make({ parent: environment }));
  const resources = new Map<string, pulumi.Resource[]>();
  for (const { entry, manifest, verdict, formerClusters } of admitted) {
    const { id, kind, cluster } = entry;
    const formerComponents = formerClusters.map((former) => idOf(former, refOf(manifest)));
    const aliases = formerComponents.map((name) => ({ name }));
    const parent = kind.type
      ? new pulumi.ComponentResource(kind.type, id, {}, { parent: environment, aliases })
      : environment;
    const dependsOn = [...entry.needs, ...entry.follows, ...entry.earlier].flatMap(
      (needed) => resources.get(needed) ?? [],
    );
    const site: Site = {
      component: id,
      parent,
      provider: providerOf(cluster),
      connection: connectionOf(definition, cluster),
      cluster,
      formerComponents,
      shared,
      dependsOn,
      perishable: perishable.includes(manifest.metadata.namespace ?? ""),
    };
    resources.set(
      id,
      verdict.paused ? declarePaused(verdict, paused.get(id)!, site) : declare(manifest, verdict, site),
    );
  }
  return [...resources.values()].flat();
}
