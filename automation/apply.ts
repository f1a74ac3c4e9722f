/** Applies what the gate let through, a stage at a time. */
import type { Definition } from "../components/environment/load.ts";
import type { State } from "../components/runtime/state.ts";
import { manifestOf } from "../components/runtime/urns.ts";
import type { Engine, EngineOptions } from "./engine.ts";
import { type Failure, narrate } from "./events.ts";
import { type Decision, heldBy, waitingFor } from "./gate.ts";
import { waitForStage } from "./health.ts";
import type { ManifestPlan, Plan } from "./plan.ts";
import { wavesOf } from "./waves.ts";

export interface Applied {
  failures: Failure[];
  /** By id, what a manifest that was not reached waits for. */
  stopped: Record<string, string>;
}

export async function apply(
  engine: Engine,
  definition: Definition,
  { plan, state }: { plan: Plan; state: State },
  decision: Decision,
  options: EngineOptions & { adopt?: boolean },
): Promise<Applied> {
  const { name, revision, settings } = definition;
  const { adopt, progress } = options;
  const result: Applied = { failures: [], stopped: {} };
  if (decision.blocked || settings.policy === "report") return result;
  const { failures, stopped } = result;
  const held = heldBy(plan, decision);
  const done = new Set<string>();

  async function run(wave: ManifestPlan[]): Promise<void> {
    // Earlier waves are registered again, so that state records what depends on them, unless that would retry a failure.
    const going = new Set([...wave.map(({ id }) => id), ...(failures.length === 0 ? done : [])]);
    const approved = plan.manifests.flatMap(({ id, impact }) => (going.has(id) && impact === "destructive" ? id : []));
    const leftOut = [...held, ...decision.apply.filter((id) => !going.has(id))];
    progress.working(name, "applying");
    const kept = (urn: string) => !!state.resources.get(urn)?.retainOnDelete;
    failures.push(...(await engine.up({ revision, adopt, held: leftOut, approved }, narrate(progress, kept))).failures);
    progress.working(name, undefined);
    for (const id of going) done.add(id);
  }

  /** Whatever follows a failure, even through manifests that had nothing to do. */
  function stopDependents(): void {
    const broken = new Set([...failures.flatMap(({ id }) => id ?? []), ...Object.keys(stopped)]);
    for (const { id, needs, earlier } of plan.manifests) {
      const cause = [...earlier, ...needs].find((each) => broken.has(each));
      if (cause) broken.add(id);
      if (cause && decision.apply.includes(id) && !done.has(id)) stopped[id] ??= waitingFor(cause);
    }
  }

  // A pass that was killed after its last write has left nothing to do, but for its lock and its record.
  if (decision.apply.length === 0 && (plan.hasOtherWork || state.interrupted)) await run([]);
  for (const wave of wavesOf(plan, decision.apply)) {
    if (failures.some(({ id }) => id === undefined)) break;
    stopDependents();
    const staged = wave.filter(({ id, earlier }) => earlier.length > 0 && !(id in stopped));
    await Promise.all(
      staged.map(async ({ id }) => {
        const reason = await waitForStage(definition, id, options);
        if (reason) stopped[id] = reason;
      }),
    );
    stopDependents();
    const going = wave.filter(({ id }) => !(id in stopped));
    if (going.length > 0) await run(going);
  }
  if (failures.length > 0) return result;

  // Until its manifest has been applied, the note is the only proof that such an object is ours.
  const unapplied = [...held, ...Object.keys(stopped)];
  const interrupted = [...state.pendingCreates].map((urn) => manifestOf(urn));
  if (interrupted.length === 0 || interrupted.some((id) => id === undefined || unapplied.includes(id))) return result;
  progress.note(`Settled ${interrupted.length} create(s) that a killed update had left open.`);
  return { ...result, failures: (await engine.forgetPendingCreates(unapplied)).failures };
}
