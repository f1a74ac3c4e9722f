import { type KindEntry, table } from "./table.ts";

export interface BuiltInKind extends KindEntry {
  apiVersion: string;
  kind: string;
}

/** The release whose kinds and fields holdfast knows. */
export const KUBERNETES_VERSION = table.version;

/** Every kind that a plain API server stores, once for each version that it serves. */
export const builtInKinds: readonly BuiltInKind[] = Object.entries(table.kinds).flatMap(([apiVersion, kinds]) =>
  Object.entries(kinds).map(([kind, entry]) => ({ apiVersion, kind, ...entry })),
);

const byName = new Map(builtInKinds.map((entry) => [`${entry.apiVersion} ${entry.kind}`, entry]));

/** The kind's scope and type name, or undefined when it is not built in under that apiVersion. */
export function builtInKind({ apiVersion, kind }: { apiVersion: string; kind: string }): BuiltInKind | undefined {
  return byName.get(`${apiVersion} ${kind}`);
}
