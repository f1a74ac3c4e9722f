/** Finds what a schedule backs up, tries its template, and lays out its objects. */
import { isOn } from "../kubernetes/annotations.ts";
import { type Claim, CLAIMS, fixedClaimFieldsOf, guardClaim } from "../kubernetes/claims.ts";
import { ApiError } from "../kubernetes/errors.ts";
import { type Finding, refusal, warning } from "../kubernetes/findings.ts";
import type { Assessment, Child, Context } from "../kubernetes/kind.ts";
import { type KubeObject, labelOf, type ObjectRef, refOf } from "../kubernetes/objects.ts";
import { definitionOf } from "../kubernetes/references.ts";
import { inSource, sampleOf } from "./kind.ts";
import { CRON_JOB_NAME_LENGTH, shorten } from "./names.ts";
import { renderSchedule } from "./render/index.ts";
import type { Schedule } from "./schedule.ts";

export async function assess(schedule: Schedule, context: Context): Promise<Assessment> {
  const [target, template] = await Promise.all([findTarget(schedule, context), tryTemplate(schedule, context)]);
  const wiring = schedule.source.wire(schedule, target.objects);
  const { kept, support, bindings, cronJobs } = renderSchedule(schedule, wiring, template.plural);
  const keeping = await Promise.all(kept.map((object) => keep(object, context)));
  const child = (object: KubeObject): Child => ({ part: "object", object });
  const findings = [
    ...target.findings,
    ...template.findings,
    ...(wiring.findings ?? []),
    ...keeping.flatMap((each) => each.findings),
  ];
  return {
    findings: [...inSource(schedule, findings), ...(await warnOfOperator(schedule, context))],
    phases: [[...keeping.map((each) => each.child), ...support.map(child)], bindings.map(child), cronJobs.map(child)],
    formerChildren: isOn(schedule.manifest, "paused") ? possibleChildrenOf(schedule) : [],
  };
}

async function findTarget(
  { source: { target } }: Schedule,
  context: Context,
): Promise<{ objects?: KubeObject[]; findings: Finding[] }> {
  if (!target) return { findings: [] };
  const declared = context.declared(target.ref);
  const objects = declared ? target.declared(declared) : await target.live(context.cluster);
  if (objects || context.openEnded) return { objects, findings: [] };
  // Backups matter most when their source is gone, so what is running is left as it is.
  return {
    findings: [refusal(["name"], `There is no ${labelOf(target.ref)}.`, "Correct the name, or add its manifest.")],
  };
}

async function tryTemplate(schedule: Schedule, context: Context): Promise<{ plural?: string; findings: Finding[] }> {
  const sample = sampleOf(schedule);
  if (!sample) return { findings: [] };
  const { apiVersion, kind } = sample;
  const served = await context.cluster.resourceOf(sample);
  const declared = context.declared(definitionOf(sample))?.spec as
    { names: { plural: string }; scope: string } | undefined;
  const refuse = (message: string, fix: string) => ({ findings: [refusal([], message, fix)] });
  if (!served && !declared) {
    return context.openEnded
      ? { findings: [] }
      : refuse(`The cluster does not serve ${kind} in ${apiVersion}.`, "Install its CRD and its controller.");
  }
  if (!(served?.namespaced ?? declared?.scope === "Namespaced")) {
    return refuse(`A ${kind} is in no namespace, and a schedule's rights end at its own.`, "Use a namespaced kind.");
  }
  // A 422 is the manifest's fault, and is reported as that. The namespace may be yet to come.
  await context.cluster.create(sample, { dryRun: true }).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.status === 404)) throw error;
  });
  return { plural: served?.name ?? declared?.names.plural, findings: [] };
}

async function keep(object: KubeObject, context: Context): Promise<{ child: Child; findings: Finding[] }> {
  const child: Child = { part: "object", object, retain: true };
  if (object.kind !== CLAIMS.kind) return { child, findings: [] };
  const live: Claim | undefined = await context.live(refOf(object));
  const findings = live ? await guardClaim(object, live, [], context) : [];
  return {
    child: { ...child, fixed: fixedClaimFieldsOf(live ?? object) },
    findings: findings.map((each) => ({ ...each, field: ["storage"] })),
  };
}

async function warnOfOperator({ manifest }: Schedule, context: Context): Promise<Finding[]> {
  if (!(await context.live(refOf(manifest)))) return [];
  const message = `The operator's own ${labelOf(refOf(manifest))} is still in the cluster, and it prunes the same backups by its own rules.`;
  return [warning([], message, "Delete that resource. The backups stay, and this schedule takes them over.")];
}

/** Whatever an earlier manifest of this name may have made. */
function possibleChildrenOf({ manifest, orders: { namespace, ledger } }: Schedule): ObjectRef[] {
  const drill = shorten(`${manifest.metadata.name}-drill`, CRON_JOB_NAME_LENGTH);
  const rbac = "rbac.authorization.k8s.io/v1";
  return [
    ...Object.entries({ CronJob: "batch/v1", ServiceAccount: "v1", Role: rbac, RoleBinding: rbac }).map(
      ([kind, apiVersion]) => ({ apiVersion, kind, namespace, name: drill }),
    ),
    ...(ledger ? [{ ...CLAIMS, namespace, name: ledger }] : []),
  ];
}
