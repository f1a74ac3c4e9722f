import { isMap, isScalar, isSeq, type ParsedNode } from "yaml";
import type { FieldPath } from "../../core/findings.ts";
import { isMergeKey } from "./inspect.ts";

type Child = { start: ParsedNode; value: ParsedNode | null };

/** Where a field's key is written, following merge keys; for an absent field, its nearest ancestor's. */
export function offsetOf(root: ParsedNode, field: FieldPath): number {
  function childOf(node: ParsedNode | null, step: string | number): Child | undefined {
    if (isSeq(node)) {
      const item = node.items[Number(step)];
      return item && { start: item, value: item };
    }
    if (!isMap(node)) return undefined;
    const pair = node.items.find(({ key }) => isScalar(key) && String(key.value) === String(step));
    if (pair) return { start: pair.key, value: pair.value };
    return node.items
      .filter(({ key }) => isMergeKey(key))
      .flatMap(({ value }) => (isSeq(value) ? value.items : [value]))
      .map((merged) => childOf(merged, step))
      .find(Boolean);
  }

  let found: Child = { start: root, value: root };
  for (const step of field) {
    const child = childOf(found.value, step);
    if (!child) break;
    found = child;
  }
  return found.start.range[0];
}
