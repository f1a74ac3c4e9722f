/** Applies `override.statefulSet.spec.template.spec`: a strategic merge, and the operator's corrections to it. */
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { strategicMerge } from "../../../kubernetes/schema/merge.ts";
import { pruned } from "../../../kubernetes/schema/prune.ts";
import { BROKER_CONTAINER, COOKIE_VOLUME, DATA_VOLUME } from "./names.ts";

// Merging puts new items first. Later variables expand these, and the data mount lies inside the cookie mount.
const LEADING_ENV = ["MY_POD_NAME", "MY_POD_NAMESPACE", "K8S_SERVICE_NAME"];
const LEADING_MOUNTS = [COOKIE_VOLUME, DATA_VOLUME];

const isEmpty = (value: object | undefined) => value !== undefined && Object.keys(value).length === 0;

/** One pass of swaps and not a stable sort, because the order that the other items end in must be the operator's. */
function swapToFront<T extends { name: string }>(items: T[] | undefined, leading: string[]): T[] {
  const result = [...(items ?? [])];
  for (const [index, item] of result.entries()) {
    const slot = leading.indexOf(item.name);
    const displaced = result[slot];
    if (displaced) [result[slot], result[index]] = [item, displaced];
  }
  return result;
}

function correctContainer(merged: V1Container, patches: V1Container[] | undefined): V1Container {
  const patch = patches?.find(({ name }) => name === merged.name);
  if (!patch) return merged;
  const container = isEmpty(patch.securityContext) ? { ...merged, securityContext: undefined } : merged;
  if (container.name !== BROKER_CONTAINER) return container;
  return {
    ...container,
    env: patch.env ? swapToFront(container.env, LEADING_ENV) : container.env,
    volumeMounts: patch.volumeMounts ? swapToFront(container.volumeMounts, LEADING_MOUNTS) : container.volumeMounts,
    // Whole, because a merged probe could have two handlers.
    readinessProbe: patch.readinessProbe ?? container.readinessProbe,
    startupProbe: patch.startupProbe ?? container.startupProbe,
  };
}

export function overridePod(base: V1PodSpec, override: Partial<V1PodSpec> | undefined): V1PodSpec {
  if (!override) return base;
  // Pruned first: as with the operator, an empty list or string in an override clears nothing.
  const patch = pruned(override);
  const merged = strategicMerge("core.v1.PodSpec", pruned(base), patch);
  return {
    ...merged,
    securityContext: isEmpty(patch.securityContext) ? {} : merged.securityContext,
    containers: merged.containers.map((container) => correctContainer(container, patch.containers)),
    initContainers: merged.initContainers?.map((container) => correctContainer(container, patch.initContainers)),
  };
}
