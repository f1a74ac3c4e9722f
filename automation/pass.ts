/** One pass over an environment: preview with refresh, classify, gate, apply, wait for health. */
import { connectionOf, type Definition, loadEnvironment } from "../components/environment/load.ts";
import { connect } from "../components/kubernetes/connection.ts";
import { HoldfastError } from "../components/kubernetes/findings.ts";
import type { Health } from "../components/kubernetes/kind.ts";
import { Engine, type EngineOptions } from "./engine.ts";
import { type Failure, manifestOf, narrate } from "./events.ts";
import { type Decision, gate, heldBy } from "./gate.ts";
import { waitForHealth } from "./health.ts";
import type { Plan } from "./plan.ts";
import { previewEnvironment } from "./preview.ts";
import type { State } from "./state.ts";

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
  failures: Failure[];
  /** By id. */
  health: Record<string, Health>;
}

export async function planEnvironment(root: string, name: string, options: EngineOptions): Promise<Plan> {
  const definition = await loadEnvironment(root, name);
  await using engine = await start(definition, options);
  return (await preview(engine, definition, options)).plan;
}

export async function runPass(root: string, name: string, options: PassOptions): Promise<Outcome> {
  const definition = await loadEnvironment(root, name);
  await using engine = await start(definition, options);
  const { plan, state } = await preview(engine, definition, options);
  options.onPlan?.(plan);

  const decision = await decide(plan, definition, options);
  const failures = await apply(engine, definition, plan, state, decision, options);

  const held = new Set(heldBy(plan, decision));
  const settled = definition.entries.filter(({ id }) => !held.has(id));
  // After a failure, what depends on the failed manifest was never made, so waiting for it would be in vain.
  const health = failures.length > 0 ? {} : await waitForHealth(definition, settled, options);

  const failed =
    failures.length > 0 ||
    plan.manifests.some((manifest) => manifest.state === "refused") ||
    Object.values(health).some((each) => each.state === "Unhealthy" || each.state === "Progressing");
  const result = failed ? "failed" : decision.waiting.length > 0 || decision.blocked ? "held" : "converged";
  return { result, plan, applied: decision.apply, waiting: decision.waiting, failures, health };
}

/** The provider takes minutes to give up on a cluster, and says little about why. */
export async function reach(definition: Pick<Definition, "root" | "settings">, cluster: string): Promise<void> {
  try {
    await (await connect(connectionOf(definition, cluster))).reach();
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    throw new HoldfastError(`Cluster ${cluster}: ${error.message} Nothing was changed.`);
  }
}

async function start(definition: Definition, options: EngineOptions): Promise<Engine> {
  options.progress.working(definition.name, "reading the cluster");
  const clusters = new Set(definition.entries.map(({ cluster }) => cluster));
  await Promise.all([...clusters].map((cluster) => reach(definition, cluster)));
  return Engine.open(definition.root, definition.name, options);
}

async function preview(engine: Engine, definition: Definition, { adopt = false, progress }: PassOptions) {
  try {
    return await previewEnvironment(engine, definition, adopt);
  } finally {
    progress.working(definition.name, undefined);
  }
}

async function decide(plan: Plan, { settings }: Definition, { adopt, approve }: PassOptions): Promise<Decision> {
  const policy = adopt && settings.policy !== "report" ? "approve" : settings.policy;
  const unaided = gate(plan, policy, false);
  const couldHelp = policy !== "report" && (unaided.waiting.length > 0 || unaided.blocked);
  return couldHelp && (await approve?.()) ? gate(plan, policy, true) : unaided;
}

async function apply(
  engine: Engine,
  { name, revision, settings }: Definition,
  plan: Plan,
  state: State,
  decision: Decision,
  { adopt, progress }: PassOptions,
): Promise<Failure[]> {
  if (decision.blocked || settings.policy === "report") return [];
  const held = heldBy(plan, decision);
  if (decision.apply.length > 0 || plan.hasOtherWork) {
    const destructive = plan.manifests.filter(({ id, impact }) => impact === "destructive" && !held.includes(id));
    const directions = { revision, adopt, held, approved: destructive.map(({ id }) => id) };
    progress.working(name, "applying");
    const kept = (urn: string) => !!state.resources.get(urn)?.retainOnDelete;
    const { failures } = await engine.up(directions, narrate(progress, kept));
    progress.working(name, undefined);
    if (failures.length > 0) return failures;
  }

  // Until its manifest has been applied, the note is the only proof that such an object is ours.
  const interrupted = [...state.pendingCreates].map((urn) => manifestOf(urn));
  if (interrupted.length === 0 || interrupted.some((id) => id === undefined || held.includes(id))) return [];
  progress.note(`Settled ${interrupted.length} create(s) that a killed update had left open.`);
  return (await engine.forgetPendingCreates(held)).failures;
}
