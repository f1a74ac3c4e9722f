/** Splits what a pass applies into runs of the engine, one for each stage. Pure. */
import type { ManifestPlan, Plan } from "./plan.ts";

/**
 * A step that waits would not be enough: after a failure the engine still carries out its deletions, on every cluster.
 * What is removed goes with the last wave.
 */
export function wavesOf({ manifests }: Plan, apply: string[]): ManifestPlan[][] {
  const applied = new Set(apply);
  const numbers = new Map<string, number>();
  const latest = (ids: string[], step = 0) => Math.max(-1, ...ids.map((id) => (numbers.get(id) ?? -1) + step));
  for (const { id, needs, earlier, state } of manifests) {
    // Its wait comes before its wave, so it has one of its own even if the earlier stages have nothing to do.
    const own =
      state === "removed"
        ? Math.max(0, ...numbers.values())
        : Math.max(0, earlier.length > 0 ? Math.max(1, latest(earlier, 1)) : 0);
    numbers.set(id, Math.max(latest([...needs, ...earlier]), applied.has(id) ? own : -1));
  }
  const waves = Map.groupBy(
    manifests.filter(({ id }) => applied.has(id)),
    ({ id }) => numbers.get(id)!,
  );
  return [...waves].toSorted(([a], [b]) => a - b).map(([, wave]) => wave);
}
