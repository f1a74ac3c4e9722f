/** Splits what a pass applies into runs of the engine, so that it can wait between them. Pure. */
import { memoize } from "es-toolkit/function";
import { areCopies } from "./lineage.ts";
import type { ManifestPlan, Plan } from "./plan.ts";

/**
 * Each stage has a run of its own. What is removed goes with the last, or after it if it must first see its replacement
 * work, and then stage by stage too.
 */
export function wavesOf({ manifests }: Plan, apply: string[]): ManifestPlan[][] {
  const applied = new Set(apply);
  const numbers = new Map<string, number>();
  const latest = (ids: string[], step = 0) => Math.max(-1, ...ids.map((id) => (numbers.get(id) ?? -1) + step));
  for (const { id, needs, earlier } of manifests.filter(({ state }) => state !== "removed")) {
    // Its wait comes before its wave, so it has one of its own even if the earlier stages have nothing to do.
    const own = earlier.length > 0 ? Math.max(1, latest(earlier, 1)) : 0;
    numbers.set(id, Math.max(latest([...needs, ...earlier]), applied.has(id) ? own : -1));
  }

  const removed = manifests.filter(({ id, state }) => state === "removed" && applied.has(id));
  const hasHeir = removed.some(({ heirs }) => heirs.some((heir) => applied.has(heir)));
  const first = Math.max(0, ...numbers.values()) + (hasHeir ? 1 : 0);
  const numberOf = memoize(({ id, earlier }: ManifestPlan): number => {
    const stages = removed.filter((other) => earlier.includes(other.id));
    const dependents = removed.filter((other) => other.dependsOn.includes(id) && !areCopies(id, other.id));
    return Math.max(first, ...stages.map((each) => numberOf(each) + 1), ...dependents.map((each) => numberOf(each)));
  });
  for (const manifest of removed) numbers.set(manifest.id, numberOf(manifest));

  const waves = Map.groupBy(
    manifests.filter(({ id }) => applied.has(id)),
    ({ id }) => numbers.get(id)!,
  );
  return [...waves].toSorted(([a], [b]) => a - b).map(([, wave]) => wave);
}
