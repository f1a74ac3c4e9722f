/** Applies what the gate let through, a wave at a time. All that it does to the world goes through an `Executor`. */
import type { Failure } from "../pulumi/events.ts";
import { type Decision, excludedBy } from "./gate.ts";
import type { ManifestPlan, Plan } from "./plan.ts";
import { holdBack } from "./ties.ts";
import { wavesOf } from "./waves.ts";

export interface Run {
  /** The manifests with work that it may carry out. */
  going: string[];
  /** Those that it must neither change nor delete. */
  excluded: string[];
  /** Those whose destructive changes were agreed to. */
  approved: string[];
}

export interface Executor {
  /** Waits for what must be healthy before a manifest goes. Gives the reason if it may not. */
  wait(manifest: ManifestPlan): Promise<string | undefined>;
  /** One run of the engine. It deletes only after all of its writes, and the first failure ends it. */
  run(run: Run): Promise<Failure[]>;
}

export interface Applied {
  /** The ids whose changes were all carried out. */
  applied: string[];
  failures: Failure[];
  /** By id, what a manifest that was not reached waits for. */
  stopped: Record<string, string>;
}

/** With `always`, the engine runs even if no manifest has work. */
export async function apply(plan: Plan, decision: Decision, executor: Executor, always: boolean): Promise<Applied> {
  const excluded = excludedBy(plan, decision);
  const failures: Failure[] = [];
  const [done, failed] = [new Set<string>(), new Set<string>()];
  const stopped = new Map<string, string>();
  const isLive = ({ id }: ManifestPlan) => !failed.has(id) && !stopped.has(id);

  function stopFollowers(): void {
    const causes = [...decision.waiting, ...failed, ...stopped.keys()];
    for (const [id, reason] of holdBack(plan, causes, done)) stopped.set(id, reason);
  }

  /** A failure must not stop the other manifests, so the run is repeated without it. False if nothing can go on. */
  async function run(wave: ManifestPlan[]): Promise<boolean> {
    for (;;) {
      const fresh = wave.filter(isLive);
      if (fresh.length === 0 && wave.length > 0) return true;
      // Earlier waves are registered again, so that state records what depends on them.
      const going = new Set([...fresh.map(({ id }) => id), ...done.difference(failed)]);
      const found = await executor.run({
        going: [...going],
        excluded: [...new Set([...excluded, ...failed, ...decision.apply.filter((id) => !going.has(id))])],
        approved: plan.manifests.flatMap(({ id, impact }) => (going.has(id) && impact === "destructive" ? id : [])),
      });
      if (found.length === 0) {
        for (const id of going) done.add(id);
        return true;
      }
      const own = found.filter(({ id }) => id !== undefined && !failed.has(id) && !excluded.includes(id));
      failures.push(...(own.length > 0 ? own : found));
      if (own.length === 0) return false;
      for (const { id } of own) failed.add(id!);
      stopFollowers();
    }
  }

  if (decision.apply.length === 0 && always) await run([]);
  for (const wave of wavesOf(plan, decision.apply)) {
    await Promise.all(
      wave.filter(isLive).map(async (manifest) => {
        const reason = await executor.wait(manifest);
        if (reason) stopped.set(manifest.id, reason);
      }),
    );
    if (stopped.size > 0) stopFollowers();
    if (!(await run(wave))) break;
  }
  const applied = decision.apply.filter((id) => done.has(id) && !failed.has(id));
  return { applied, failures, stopped: Object.fromEntries(stopped) };
}
