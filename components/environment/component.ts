import { writeFile } from "node:fs/promises";
import { relative } from "node:path";
import * as pulumi from "@pulumi/pulumi";
import { memoize } from "es-toolkit/function";
import { declare } from "../kubernetes/declare.ts";
import { type Directions, readDirections } from "../kubernetes/directions.ts";
import { HoldfastError, isRefusal } from "../kubernetes/findings.ts";
import { effectOf, type ProviderMaker } from "../kubernetes/kind.ts";
import { idOf } from "../kubernetes/names.ts";
import { labelOf, refOf } from "../kubernetes/objects.ts";
import { ClusterProvider } from "../kubernetes/provider.ts";
import { type Assessed, assessEnvironment, isRefused } from "./assess.ts";
import { checkHandovers } from "./handover.ts";
import { connectionOf, type Definition, loadEnvironment } from "./load.ts";
import { formatProblem, InvalidInput, type Problem, problemAt } from "./problems.ts";
import { reportOf } from "./report.ts";
import { runError } from "./run-error.ts";
import { addStages } from "./staging.ts";

/** Everything under `stacks/<name>/`, on the clusters that `stacks/Pulumi.<name>.yaml` names. */
export class Environment extends pulumi.ComponentResource {
  constructor(name: string, opts?: pulumi.ComponentResourceOptions) {
    super("holdfast:index:Environment", name, {}, opts);
  }

  protected override async initialize(_args: pulumi.Inputs, _opts?: unknown, name = ""): Promise<void> {
    try {
      const definition = await loadEnvironment(relative(".", pulumi.getRootDirectory()), name);
      const directions = readDirections();
      const assessed = await assessEnvironment(definition, {
        project: pulumi.getProject(),
        config: pulumi.runtime.allConfig(),
        adopting: directions?.adopt,
        skip: directions?.held,
        only: directions?.only,
        away: directions?.away,
      });
      addStages(assessed, definition, !directions || pulumi.runtime.isDryRun());
      register(this, definition, await admit(definition, assessed, directions), directions?.away ?? []);
    } catch (error) {
      if (error instanceof InvalidInput) throw runError(error.problems.map(shown).join("\n"));
      throw error instanceof HoldfastError ? runError(error.message) : error;
    }
  }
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
    checkHandovers(assessed);
    await writeFile(directions.report, JSON.stringify(reportOf(assessed)));
    return assessed.filter((each) => !isRefused(each) && !each.verdict.paused);
  }

  const found = assessed.flatMap(({ entry, verdict }) => verdict.findings.map((finding) => problemAt(entry, finding)));
  const refusals = found.filter(isRefusal).map(shown);
  if (refusals.length > 0) throw new HoldfastError(["Refused, and nothing was changed.", ...refusals].join("\n"));
  if (directions) checkApprovals(assessed, directions);
  else explain(assessed, [...definition.warnings, ...found]);
  return assessed;
}

/** The cluster may have moved on since the plan was shown. */
function checkApprovals(assessed: Assessed[], { approved }: Directions): void {
  for (const { entry, verdict } of assessed.filter((each) => !approved.includes(each.entry.id))) {
    for (const effect of verdict.phases.flat().map(effectOf)) {
      if (effect?.impact !== "destructive") continue;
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
    for (const effect of verdict.phases.flat().map(effectOf)) {
      if (effect) void pulumi.log.info(`${label}: ${effect.summary} (${effect.impact})`);
    }
  }
}

function register(environment: Environment, definition: Definition, admitted: Assessed[], away: string[]): void {
  const providerOf = memoize(
    (cluster: string) => new ClusterProvider(cluster, connectionOf(definition, cluster), { parent: environment }),
  );
  // A held manifest's objects still need their provider.
  for (const { cluster } of definition.entries) if (!away.includes(cluster)) providerOf(cluster);

  const shared = memoize((make: ProviderMaker) => make({ parent: environment }));
  const resources = new Map<string, pulumi.Resource[]>();
  for (const { entry, manifest, verdict, formerClusters } of admitted) {
    const { id, kind, cluster } = entry;
    const formerOwners = formerClusters.map((former) => idOf(former, refOf(manifest)));
    const aliases = formerOwners.map((name) => ({ name }));
    const parent = kind.type
      ? new pulumi.ComponentResource(kind.type, id, {}, { parent: environment, aliases })
      : environment;
    const dependsOn = [...entry.needs, ...entry.follows, ...entry.earlier].flatMap(
      (needed) => resources.get(needed) ?? [],
    );
    const site = { owner: id, parent, provider: providerOf(cluster), connection: connectionOf(definition, cluster) };
    resources.set(id, declare(manifest, verdict, { ...site, cluster, formerOwners, shared, dependsOn }));
  }
}
