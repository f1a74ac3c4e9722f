/** One pass over an environment: plan, gate, apply, wait for health. */
import { type Definition, loadEnvironment } from "../components/environment/load.ts";
import type { Health } from "../components/kubernetes/kind.ts";
import { apply } from "./apply.ts";
import { Engine, type EngineOptions } from "./engine.ts";
import type { Failure } from "./events.ts";
import { type Decision, gate, heldBy, stagedBehind } from "./gate.ts";
import { waitForHealth } from "./health.ts";
import type { Plan } from "./plan.ts";
import { previewEnvironment } from "./preview.ts";
import { findUnreachable, usedClusters } from "./survey.ts";

export interface PassOptions extends EngineOptions {
  /** Take over what exists, and leave every other change to a later pass. */
  adopt?: boolean;
  /** Gets the plan before anything is applied. */
  onPlan?(plan: Plan): void;
  /** Asked when the policy holds changes that a person may release. */
  approve?(): Promise<boolean>;
}

export interface Outcome {
  /** `held` means that changes wait for approval and nothing went wrong. */
  result: "converged" | "held" | "failed";
  plan: Plan;
  /** The ids of the manifests that were handed to the engine, and of those that wait. */
  applied: string[];
  waiting: string[];
  /** By id, the manifests that a rollout has not reached, and why. */
  stopped: Record<string, string>;
  failures: Failure[];
  /** By id. */
  health: Record<string, Health>;
}

export async function planEnvironment(root: string, name: string, options: EngineOptions): Promise<Plan> {
  const definition = await loadEnvironment(root, name);
  const unreachable = await reach(definition, options);
  await using engine = await Engine.open(root, name, options);
  return (await preview(engine, definition, unreachable, options)).plan;
}

export async function runPass(root: string, name: string, options: PassOptions): Promise<Outcome> {
  const definition = await loadEnvironment(root, name);
  const unreachable = await reach(definition, options);
  await using engine = await Engine.open(root, name, options);
  const { plan, state } = await preview(engine, definition, unreachable, options);
  options.onPlan?.(plan);

  const decision = await decide(plan, definition, options);
  const { failures, stopped } = await apply(engine, definition, { plan, state }, decision, options);
  const isStopped = Object.keys(stopped).length > 0;

  const held = new Set(heldBy(plan, decision));
  const settled = definition.entries.filter(({ id }) => !held.has(id));
  // After a failure, what depends on the failed manifest was never made, so waiting for it would be in vain.
  const health = failures.length > 0 || isStopped ? {} : await waitForHealth(definition, settled, options);

  const failed =
    failures.length > 0 ||
    isStopped ||
    plan.manifests.some((manifest) => manifest.state === "refused") ||
    Object.values(health).some((each) => each.state === "Unhealthy" || each.state === "Progressing");
  const result = failed ? "failed" : decision.waiting.length > 0 || decision.blocked ? "held" : "converged";
  const applied = decision.apply.filter((id) => !(id in stopped));
  return {
    result,
    plan,
    applied,
    waiting: decision.waiting,
    stopped: { ...stagedBehind(plan, decision), ...stopped },
    failures,
    health,
  };
}

function reach(definition: Definition, { progress }: EngineOptions): Promise<Map<string, string>> {
  progress.working(definition.name, "reading the cluster");
  return findUnreachable(definition, usedClusters(definition));
}

async function preview(
  engine: Engine,
  definition: Definition,
  unreachable: Map<string, string>,
  { adopt = false, progress }: PassOptions,
) {
  try {
    return await previewEnvironment(engine, definition, adopt, unreachable);
  } finally {
    progress.working(definition.name, undefined);
  }
}

async function decide(plan: Plan, { settings }: Definition, { adopt, approve }: PassOptions): Promise<Decision> {
  const policy = adopt && settings.policy !== "report" ? "approve" : settings.policy;
  const [unaided, aided] = [gate(plan, policy, false), gate(plan, policy, true)];
  const couldHelp = aided.apply.length > unaided.apply.length || aided.blocked !== unaided.blocked;
  return couldHelp && (await approve?.()) ? aided : unaided;
}
