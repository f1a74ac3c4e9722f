/** Kubernetes' strategic merge patch, without the directives that delete. */
import { itemType, table, typeEntry } from "./table.ts";
import { isObject, type JsonObject } from "./values.ts";

export type Patch<T> = T extends readonly (infer Item)[]
  ? readonly Patch<Item>[]
  : T extends object
    ? { [Field in keyof T]?: Patch<T[Field]> | null }
    : T;

/**
 * `base` with `patch` merged in, where both are of a type such as `core.v1.PodSpec`. Objects merge field by field,
 * lists with a merge key item by item, and other lists are replaced, even by an empty one. A null in the patch changes
 * nothing. The result shares nothing with the arguments.
 */
export function strategicMerge<T>(type: string, base: T, patch: NoInfer<Patch<T>> | undefined): T {
  typeEntry(type);
  return mergeValue(type, structuredClone(base), patch) as T;
}

function mergeValue(type: string, base: unknown, patch: unknown): unknown {
  if (patch == null) return base;
  if (Array.isArray(patch)) return patch.map((item) => mergeValue(itemType(type), undefined, item));
  return isObject(patch) ? mergeObject(type, isObject(base) ? base : {}, patch) : patch;
}

function mergeObject(type: string, base: JsonObject, patch: JsonObject): JsonObject {
  const entry = table.types[type];
  const merged = new Map(Object.entries(base));
  for (const [field, value] of Object.entries(patch)) {
    if (value == null) continue;
    const fieldType = type.startsWith("{}") ? itemType(type) : (entry?.fields[field] ?? "any");
    const mergeKey = entry?.merge?.[field];
    const old = entry?.replace?.includes(field) ? undefined : merged.get(field);
    merged.set(
      field,
      mergeKey !== undefined && Array.isArray(old) && Array.isArray(value)
        ? mergeList(itemType(fieldType), mergeKey, old, value)
        : mergeValue(fieldType, old, value),
    );
  }
  return Object.fromEntries(merged);
}

function mergeList(type: string, mergeKey: string, base: unknown[], patch: unknown[]): unknown[] {
  const idOf = (item: unknown) => (isObject(item) ? item[mergeKey] : item);
  const baseIds = base.map(idOf);
  const patchIds = patch.map(idOf);
  if (patchIds.includes(undefined)) throw new Error(`Each ${type} in a patch needs its "${mergeKey}".`);

  const items = [...base];
  for (const item of patch) {
    const found = items.findIndex((candidate) => idOf(candidate) === idOf(item));
    const index = found < 0 ? items.length : found;
    items[index] = mergeValue(type, items[index], item);
  }

  const inOrderOf = (ids: unknown[]) => (a: unknown, b: unknown) => ids.indexOf(idOf(a)) - ids.indexOf(idOf(b));
  const patched = items.filter((item) => patchIds.includes(idOf(item))).sort(inOrderOf(patchIds));
  const untouched = items.filter((item) => !patchIds.includes(idOf(item))).sort(inOrderOf(baseIds));

  // An untouched item goes ahead of a patched one only if it did so in the base, so new items come first.
  const result: unknown[] = [];
  for (const item of patched) {
    while (untouched.length > 0 && inOrderOf(baseIds)(untouched[0], item) < 0) result.push(untouched.shift());
    result.push(item);
  }
  return [...result, ...untouched];
}
