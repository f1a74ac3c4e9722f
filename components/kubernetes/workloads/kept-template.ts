/** Adopted pods keep the template that they run until the user agrees to a restart. */
import type { V1StatefulSet } from "@kubernetes/client-node";
import { fieldOfOption, isOn } from "../../core/annotations.ts";
import type { Difference } from "../../core/compare.ts";
import { MASK } from "../../core/concealed.ts";
import { type Finding, formatPath, refusal, warning } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { Context } from "../../core/kind.ts";
import type { Rendered } from "../../core/objects.ts";
import { secretPathsOf } from "../../core/sensitive.ts";
import { templateDifferences } from "./restarts.ts";
import type { StatefulSet } from "./statefulsets.ts";
import { blueprintDifferences } from "./swap.ts";

const ALLOW_RESTART = "allow-restart";
const KEPT = "applied.holdfast.dev/template-kept-for";
const SHOWN = 8;

/**
 * `wish` is a digest of all that the manifest asks of the pods, so that a later edit is not silently left out. In the
 * middle of a swap, `live` is the blueprint.
 */
export async function keepAdoptedTemplate(
  desired: Rendered<V1StatefulSet>,
  live: StatefulSet | Rendered<V1StatefulSet> | undefined,
  wish: string,
  manifest: Manifest,
  context: Context,
): Promise<{ statefulSet: Rendered<V1StatefulSet>; kept: boolean; findings: Finding[] }> {
  const asIs = { statefulSet: desired, kept: false, findings: [] };
  const keptFor = live?.metadata.annotations?.[KEPT];
  if (!live?.spec || !desired.spec || isOn(manifest, ALLOW_RESTART) || !(context.adopting || keptFor)) return asIs;
  const changes = isLive(live)
    ? await templateDifferences(context.cluster, desired, live)
    : await blueprintDifferences(context.cluster, desired, live);
  if (changes.length === 0) return asIs;

  const lines = changes.slice(0, SHOWN).map((change) => describeChange(change, live, desired));
  const more = changes.length > SHOWN ? [`and ${changes.length - SHOWN} more`] : [];
  const list = [...lines, ...more].map((line) => `\n  ${line}`).join("");
  const field = fieldOfOption(ALLOW_RESTART);
  const fix = 'Set this annotation to "true" when they may restart.';
  const pods = `The pods of ${live.metadata.name}`;
  const finding =
    keptFor && keptFor !== wish && !context.adopting
      ? refusal(
          field,
          `${pods} still run the template that they were adopted with, and this edit needs a restart:${list}\n`,
          fix,
        )
      : warning(
          field,
          `${pods} are left on the template that they were adopted with. It would change so:${list}\n`,
          fix,
        );

  const metadata = { ...desired.metadata, annotations: { ...desired.metadata.annotations, [KEPT]: wish } };
  const statefulSet = { ...desired, metadata, spec: { ...desired.spec, template: live.spec.template } };
  return { statefulSet, kept: true, findings: [finding] };
}

function isLive(set: StatefulSet | Rendered<V1StatefulSet>): set is StatefulSet {
  return "uid" in set.metadata;
}

type Workload = Pick<V1StatefulSet, "spec">;

/** `path` starts at the pod template. */
export function describeChange({ path, from, to }: Difference, live: Workload, desired: Workload): string {
  const whole = ["spec", "template", ...path];
  function show(value: unknown, side: Workload): string {
    const text = JSON.stringify(value) ?? "unset";
    const holdsSecret = secretPathsOf(side).some((secret) => whole.every((part, index) => part === secret[index]));
    if (holdsSecret || secretPathsOf(value).length > 0) return MASK;
    return text.length > 100 ? `${text.slice(0, 99)}…` : text;
  }
  return `${formatPath(path)}: ${show(from, live)} → ${show(to, desired)}`;
}
