/** Makes a plan: reads live and changes nothing. */
import { connectionOf, type Definition } from "../components/environment/load.ts";
import { connect } from "../components/kubernetes/connection.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import { jobSchema } from "../components/kubernetes/job.ts";
import type { Effect } from "../components/kubernetes/kind.ts";
import { findProcedure } from "../components/procedures.ts";
import { isWrappedSecret, type State, unwrap } from "../components/runtime/state.ts";
import { COMMAND_TYPE, manifestOf } from "../components/runtime/urns.ts";
import type { Engine } from "./engine.ts";
import { type EngineStep, stepsOf } from "./events.ts";
import { buildPlan, type Plan } from "./plan.ts";
import { renamed, surveyOf } from "./survey.ts";

type Clusters = Pick<Definition, "root" | "settings"> & Partial<Pick<Definition, "entries">>;

export async function previewEnvironment(
  engine: Engine,
  definition: Definition,
  adopt: boolean,
  unreachable: Map<string, string>,
): Promise<{ plan: Plan; state: State }> {
  const stored = await engine.state();
  const survey = await surveyOf(definition, engine.project.name, stored, unreachable);
  engine.survey = survey;
  const { steps: found, report, rejections } = await preview(engine, definition, adopt);

  const present = <Each extends { urn: string }>(each: Each) => ({ ...each, urn: renamed(each.urn, survey) });
  const steps = found.map(present);
  const current = ({ resources, pendingCreates, interrupted }: State): State => ({
    interrupted,
    resources: new Map([...resources.values()].map(present).map((each) => [each.urn, each])),
    pendingCreates: new Set([...pendingCreates].map((urn) => renamed(urn, survey))),
  });
  const state = current(stored);
  const needsSecrets = steps.some(({ urn, operation }) => {
    const inputs = operation === "delete" ? state.resources.get(urn)?.inputs : undefined;
    return inputs?.delete && isWrappedSecret(inputs.stdin);
  });
  const effects = await effectsOf(
    steps,
    needsSecrets ? current(await engine.state({ decrypted: true })) : state,
    definition,
  );
  const { name: environment, entries, warnings } = definition;
  const { away } = survey;
  return {
    plan: buildPlan({ environment, entries, warnings, report, steps, state, effects, rejections, away, adopt }),
    state,
  };
}

/** A preview stops at an object that the API server rejects, so it is repeated without that manifest. */
async function preview(engine: Engine, { revision }: Definition, adopt: boolean) {
  const rejections = new Map<string, string>();
  for (;;) {
    const { events, failures, report } = await engine.preview({ revision, adopt, held: [...rejections.keys()] });
    if (failures.length === 0 && report) return { steps: stepsOf(events), report, rejections };
    const fresh = failures.flatMap(({ id, message }) => (id && !rejections.has(id) ? { id, message } : []));
    if (fresh.length === 0) {
      const reasons = failures.map(({ message }) => message).join("\n");
      throw new HoldfastError(reasons || "The program ran without an Environment. Check stacks/index.ts.");
    }
    for (const { id, message } of fresh) rejections.set(id, message);
  }
}

/** Asks each teardown that is about to run what it would do. A removed manifest has left nothing else to ask. */
export async function effectsOf(steps: EngineStep[], state: State, clusters: Clusters): Promise<Map<string, Effect>> {
  const removals = steps.filter(
    ({ urn, type, operation }) => type === COMMAND_TYPE && operation === "delete" && manifestOf(urn),
  );
  const effects = new Map<string, Effect>();
  const jobs = removals.flatMap(({ urn }) => {
    const inputs = state.resources.get(urn)?.inputs;
    return inputs?.delete ? { urn, job: jobSchema.parse(JSON.parse(String(unwrap(inputs.stdin)))) } : [];
  });
  await Promise.all(
    jobs.map(async ({ urn, job }) => {
      const procedure = await findProcedure(job);
      const [cluster = ""] = job.owner.split("/");
      const connection = cluster in clusters.settings.clusters ? connectionOf(clusters, cluster) : job.connection;
      const alongside = {
        manifests: (clusters.entries ?? []).flatMap((entry) => (entry.cluster === cluster ? entry.manifest : [])),
        teardowns: jobs.flatMap((other) => (other.job.owner.startsWith(`${cluster}/`) ? other.job : [])),
      };
      const effect = await procedure.effect?.(job.input, await connect(connection), alongside).catch(unknownEffect);
      if (effect) effects.set(urn, effect);
    }),
  );
  return effects;
}

function unknownEffect(error: unknown): Effect {
  if (!(error instanceof HoldfastError)) throw error;
  return { impact: "destructive", summary: `remove it, though what it holds is unknown: ${error.message}` };
}
