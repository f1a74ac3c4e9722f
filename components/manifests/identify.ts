/** Decides from its apiVersion and kind what a manifest is. A near miss must not pass as someone else's kind. */
import { type Finding, refusal } from "../core/findings.ts";
import type { Format } from "../core/format.ts";
import { groupOf } from "../core/objects.ts";
import { type BuiltInKind, builtInKind, builtInKinds, KUBERNETES_VERSION } from "../kubernetes/schema/kinds.ts";
import { nearest } from "./nearest.ts";

/** Set to "true", it has a plain object passed on with only its metadata checked. */
export const UNCHECKED = "holdfast.dev/unchecked";
export const UNCHECKED_HINT = `add the annotation ${UNCHECKED}: "true".`;

interface TypeName {
  apiVersion: string;
  kind: string;
}

export type Identity =
  | { is: "format"; format: Format }
  | { is: "built-in"; builtIn: BuiltInKind }
  | { is: "custom" }
  | { is: "mistake"; finding: Finding };

export function identify(name: TypeName, formats: readonly Format[], unchecked: boolean): Identity {
  const format = formats.find(
    ({ apiVersion, otherVersions = [], kind }) =>
      kind === name.kind && [apiVersion, ...otherVersions].includes(name.apiVersion),
  );
  if (format && !(unchecked && format.mayBePassedOn)) return { is: "format", format };
  const builtIn = builtInKind(name);
  if (builtIn) return { is: "built-in", builtIn };
  const finding = unchecked ? undefined : mistakeIn(name, formats);
  return finding ? { is: "mistake", finding } : { is: "custom" };
}

function mistakeIn(name: TypeName, formats: readonly Format[]): Finding | undefined {
  const known: TypeName[] = [...formats, ...builtInKinds];
  const group = groupOf(name.apiVersion);
  const inGroup = (wanted?: string) => known.filter(({ apiVersion }) => groupOf(apiVersion) === wanted);

  const distinctive = formats.filter(({ commonName }) => !commonName);
  const namesake = closestKind(name, distinctive, 0);
  if (namesake) return misnamed(name, namesake);

  if (formats.some(({ apiVersion, sharesGroup }) => sharesGroup && groupOf(apiVersion) === group)) {
    const meant = closestKind(name, inGroup(group), 2);
    return meant && misnamed(name, meant);
  }

  // A custom resource's group always has a dot, so a group without one can only be Kubernetes' own.
  if (inGroup(group).length > 0 || !group.includes(".")) {
    const meant = closestKind(name, inGroup(group), 0) ?? closestKind(name, known, 0);
    const guess = meant ?? closestKind(name, inGroup(group)) ?? closestKind(name, known);
    if (guess) return misnamed(name, guess);
    return refusal(
      ["kind"],
      `Neither holdfast nor Kubernetes ${KUBERNETES_VERSION} has the kind ${name.kind} in ${name.apiVersion}.`,
      `Check both. If your cluster does serve it, ${UNCHECKED_HINT}`,
    );
  }

  const groups = known.map(({ apiVersion }) => groupOf(apiVersion));
  const meant = closestKind(name, inGroup(nearest(group, groups, 2)), 2);
  return meant && misnamed(name, meant);
}

function closestKind(name: TypeName, candidates: readonly TypeName[], maxEdits?: number): TypeName | undefined {
  const kinds = candidates.map(({ kind }) => kind);
  const kind = nearest(name.kind, kinds, maxEdits);
  const versions = candidates.filter((candidate) => candidate.kind === kind);
  return versions.find(({ apiVersion }) => apiVersion === name.apiVersion) ?? versions.at(-1);
}

function misnamed(written: TypeName, meant: TypeName): Finding {
  if (written.kind === meant.kind) {
    const message = `There is no ${written.kind} in ${written.apiVersion}.`;
    return refusal(["apiVersion"], message, `Did you mean "${meant.apiVersion}"?`);
  }
  const version = written.apiVersion === meant.apiVersion ? "" : `, with apiVersion "${meant.apiVersion}"`;
  const message = `There is no kind ${written.kind} in ${written.apiVersion}.`;
  return refusal(["kind"], message, `Did you mean "${meant.kind}"${version}?`);
}
