import { createHash } from "node:crypto";
import { isPlainObject } from "es-toolkit/predicate";
import type { FieldPath } from "./findings.ts";

/** A short digest that ignores the order of keys. */
export function digestOf(value: unknown): string {
  const sorted = (_key: string, part: unknown) =>
    isPlainObject(part) ? Object.fromEntries(Object.entries(part).toSorted(([a], [b]) => (a < b ? -1 : 1))) : part;
  return createHash("sha256").update(JSON.stringify(value, sorted)).digest("hex").slice(0, 16);
}

export interface Difference {
  path: FieldPath;
  from: unknown;
  to: unknown;
}

/** The leaves at which two JSON values differ. Lists are compared by position. */
export function differences(from: unknown, to: unknown, path: FieldPath = []): Difference[] {
  if (Array.isArray(from) && Array.isArray(to)) {
    const length = Math.max(from.length, to.length);
    return Array.from({ length }, (_, index) => differences(from[index], to[index], [...path, index])).flat();
  }
  if (isPlainObject(from) && isPlainObject(to)) {
    return Object.keys({ ...from, ...to }).flatMap((key) => differences(from[key], to[key], [...path, key]));
  }
  return from === to ? [] : [{ path, from, to }];
}

/** The declared leaves that `live` lacks or has otherwise. What the server adds, or drops as empty, does not count. */
export function unmet(declared: unknown, live: unknown): Difference[] {
  return differences(live, declared).filter(({ from, to }) => to !== undefined && !(from == null && isZero(to)));
}

function isZero(value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  return isPlainObject(value) ? Object.values(value).every(isZero) : !value;
}
