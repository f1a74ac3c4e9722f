import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import { unmet } from "../../../core/compare.ts";
import { type FieldPath, type Finding, formatPath, refusal } from "../../../core/findings.ts";
import { compareQuantities } from "../../../kubernetes/schema/quantity.ts";
import { type Claim, isClaimOf, refuseShrinking, sizeOf } from "../../../kubernetes/workloads/claims.ts";
import { claimTemplatesOf } from "../../../kubernetes/workloads/statefulsets.ts";
import type { Observed } from "../observe/index.ts";
import type { StatefulSet } from "../render/stateful-set.ts";
import type { RabbitmqManifest } from "../schema/index.ts";

type Template = V1PersistentVolumeClaim;

export interface StorageDecision {
  /** The claim templates that the StatefulSet has once this pass is over. */
  templates: Template[] | undefined;
  /** By template name. */
  sizes: Record<string, string>;
  growing: { claim: Claim; size: string; field: FieldPath }[];
  /** The StatefulSet's own templates are to grow. */
  swaps: boolean;
  findings: Finding[];
}

const nameOf = (template: Template) => template.metadata?.name ?? "";

export function withSizes(templates: Template[] | undefined, sizes: Record<string, string>): Template[] | undefined {
  return templates?.map((template) => {
    const { resources } = template.spec ?? {};
    const requests = { ...resources?.requests, storage: sizes[nameOf(template)] ?? sizeOf(template) };
    return { ...template, spec: { ...template.spec, resources: { ...resources, requests } } };
  });
}

/** Storage can grow, and nothing else about it can change. */
export function decideStorage(
  manifest: RabbitmqManifest,
  desired: StatefulSet,
  { current, claims }: Observed,
): StorageDecision {
  const wanted = desired.spec.volumeClaimTemplates ?? [];
  const existing = current && (claimTemplatesOf(current) ?? []);
  const sizes = Object.fromEntries(wanted.map((template) => [nameOf(template), sizeOf(template)]));
  const overridden = !!manifest.spec.override.statefulSet?.spec?.volumeClaimTemplates?.length;
  const list = ["spec", "override", "statefulSet", "spec", "volumeClaimTemplates"];
  const persistence = ["spec", "persistence"];
  const decision: StorageDecision = {
    templates: withSizes(existing ?? wanted, sizes),
    sizes,
    growing: [],
    swaps: false,
    findings: [],
  };
  if (!decision.templates?.length) decision.templates = undefined;

  const [had, has] = [existing ?? wanted, wanted].map(
    (templates) => templates.map(nameOf).toSorted().join(", ") || "none",
  );
  if (had !== has) {
    const message = `The cluster's claim templates are ${had}, and cannot become ${has} without losing data.`;
    const fix = "Put the storage back, or make a new cluster and move to it.";
    return { ...decision, findings: [refusal(overridden ? list : [...persistence, "storage"], message, fix)] };
  }

  for (const [index, template] of wanted.entries()) {
    const at = overridden ? [...list, index, "spec"] : persistence;
    const field = overridden ? [...at, "resources", "requests", "storage"] : [...at, "storage"];
    const size = sizeOf(template);
    const own = claims.filter((claim) => isClaimOf(claim, nameOf(template), desired.metadata.name));
    // With no StatefulSet, the claims that an earlier one left are what the new one will use.
    const before = existing?.find((each) => nameOf(each) === nameOf(template)) ?? own[0];
    if (!before) continue;
    decision.findings.push(
      ...guardTemplate(template, before, own, at),
      ...refuseShrinking("The storage", sizeOf(before), size, field),
    );
    decision.swaps ||= !!existing && compareQuantities(size, sizeOf(before)) > 0;
    decision.growing.push(
      ...own.filter((claim) => compareQuantities(size, sizeOf(claim)) > 0).map((claim) => ({ claim, size, field })),
    );
  }
  return decision;
}

function guardTemplate({ spec }: Template, before: Pick<Template, "spec">, claims: Claim[], at: FieldPath): Finding[] {
  const { resources: _size, storageClassName: wanted, ...rest } = spec ?? {};
  const fix = "Put it back, or make a new cluster and move to it.";
  // Naming the default class that the claims already got, or no longer naming it, moves nothing.
  const actual = before.spec?.storageClassName ?? claims[0]?.spec?.storageClassName;
  const moves = wanted !== undefined && wanted !== actual;
  return [
    ...(moves
      ? [
          refusal(
            [...at, "storageClassName"],
            `The claims are of class ${actual ?? "(none)"}, and cannot move to ${wanted}.`,
            fix,
          ),
        ]
      : []),
    ...unmet(rest, before.spec).map(({ path, from, to }) =>
      refusal(
        [...at, ...path],
        `The claims' ${formatPath(path)} is ${JSON.stringify(from)}, and cannot become ${JSON.stringify(to)}.`,
        fix,
      ),
    ),
  ];
}
