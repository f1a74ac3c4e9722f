/** What holdfast knows of Kubernetes' own types. scripts/generate-api-types.ts writes the data. */
import data from "./table.json" with { type: "json" };

export interface TypeEntry {
  /**
   * Each field's type: a scalar (`string`, `int32`, `quantity`...), the name of another type, a list (`[]T`), a map
   * (`{}T`) or a choice of strings (`=A|B`).
   */
  fields: Record<string, string>;
  required?: string[];
  /** The lists that a patch merges into, each with the field that identifies an item, or "" for a set of scalars. */
  merge?: Record<string, string>;
  /** The objects that a patch replaces whole. */
  replace?: string[];
}

export interface KindEntry {
  /** Such as `apps.v1.Deployment`. */
  type: string;
  namespaced: boolean;
}

export interface Table {
  credit: string;
  /** The Kubernetes release, such as `1.34`. */
  version: string;
  /** By apiVersion, then kind. */
  kinds: Record<string, Record<string, KindEntry>>;
  types: Record<string, TypeEntry>;
}

export const table: Table = data;

export function typeEntry(type: string): TypeEntry {
  const entry = table.types[type];
  if (!entry) throw new Error(`Kubernetes ${table.version} has no type "${type}". Names look like "core.v1.PodSpec".`);
  return entry;
}

/** The type of the items of a list or map type. */
export function itemType(type: string): string {
  return type.slice("[]".length);
}
