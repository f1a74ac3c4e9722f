/** Patches for some of a manifest's clusters. Pure. */
import type { KubeObject } from "../../core/objects.ts";
import { builtInKind } from "../../kubernetes/schema/kinds.ts";
import { strategicMerge } from "../../kubernetes/schema/merge.ts";
import { isObject, type JsonObject } from "../../kubernetes/schema/values.ts";

/** A JSON merge patch: `null` removes a field, and a list is replaced whole. */
function merged(base: unknown, patch: unknown): unknown {
  if (!isObject(patch)) return patch;
  const fields = new Map(Object.entries(isObject(base) ? base : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) fields.delete(key);
    else fields.set(key, merged(fields.get(key), value));
  }
  return Object.fromEntries(fields);
}

/** The removals in a patch, which a strategic merge passes over. */
function removalsIn(patch: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(patch).flatMap(([key, value]): [string, unknown][] => {
      const inner = isObject(value) ? removalsIn(value) : {};
      return value === null ? [[key, null]] : Object.keys(inner).length > 0 ? [[key, inner]] : [];
    }),
  );
}

/** As `kubectl patch` would: in Kubernetes' own kinds, lists such as `containers` merge by name. */
export function patched(manifest: KubeObject, patch: JsonObject): KubeObject {
  const type = builtInKind(manifest)?.type;
  return (
    type ? merged(strategicMerge<unknown>(type, manifest, patch), removalsIn(patch)) : merged(manifest, patch)
  ) as KubeObject;
}
