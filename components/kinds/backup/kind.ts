/** Makes a kind of a schema and the schedule that its manifests come to: the half that needs no cluster. */
import { fieldOfOption, optionOf } from "../../core/annotations.ts";
import { CLAIMS } from "../../kubernetes/workloads/claims.ts";
import { type Finding, refusal, warning } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { Kind } from "../../core/kind.ts";
import { keyOf, type KubeObject, type ObjectRef, refOf } from "../../core/objects.ts";
import { referencesOf } from "../../kubernetes/objects/references.ts";
import { wallClock } from "./clock.ts";
import { nextRuns, type Timing } from "./cron.ts";
import { CRON_JOB_NAME_LENGTH, shorten } from "./names.ts";
import { renderSchedule, templateOf } from "./render/index.ts";
import { describeRetention } from "./retention.ts";
import type { Schedule } from "./schedule.ts";
import { fromTemplate } from "./sources/objects.ts";
import { summerTimeOf } from "./summer-time.ts";

type Given<M extends Manifest> = Pick<
  Kind<M>,
  "apiVersion" | "kind" | "type" | "schema" | "options" | "settings" | "commonName" | "sharesGroup"
> & {
  scheduleOf(manifest: M, all?: readonly Manifest[]): Schedule;
  check?(manifest: M): Iterable<Finding>;
};

export function scheduleKind<M extends Manifest>({ scheduleOf: asWritten, check, ...given }: Given<M>): Kind<M> {
  const scheduleOf = (manifest: M, all?: readonly Manifest[]) => withSummerTime(asWritten(manifest, all));
  return {
    ...given,
    check: (manifest) => [...checkSchedule(scheduleOf(manifest)), ...(check?.(manifest) ?? [])],
    checkAmong(manifest, all) {
      const schedule = scheduleOf(manifest, all);
      return inSource(schedule, schedule.source.unresolved);
    },
    render: (manifest, all) => render(scheduleOf(manifest, all), all),
    needs: (manifest, all) => needsOf(scheduleOf(manifest, all)),
    describe: (manifest) => describe(scheduleOf(manifest), new Date()),
    selections(manifest, all) {
      const { driver, namespace, selector } = scheduleOf(manifest, all).config;
      const inSecrets = driver.type === "rabbitmq" && driver.store === "secrets";
      return inSecrets ? [{ apiVersion: "v1", kind: "Secret", namespace, labels: selector }] : [];
    },
    rights: [{ apiVersion: "batch/v1", kind: "Job", verbs: ["list"] }],
    load: async () => (await import("./behaviour.ts")).behaviourOf(scheduleOf),
  };
}

export function withSummerTime(schedule: Schedule): Schedule {
  const { timing, timeZone, config } = schedule;
  const found = summerTimeOf(timing, timeZone);
  if (!found) return schedule;
  const catchUp = found.catchUp && {
    cronJob: shorten(`${config.cronJob}-dst`, CRON_JOB_NAME_LENGTH),
    timing: found.catchUp,
  };
  return { ...schedule, catchUp, config: { ...config, summerTime: { timeZone, catchUp: catchUp?.cronJob } } };
}

export function inSource({ sourceField }: Schedule, findings: Finding[] = []): Finding[] {
  return findings.map((finding) => ({ ...finding, field: [...sourceField, ...finding.field] }));
}

function* checkSchedule(schedule: Schedule): Generator<Finding> {
  yield* inSource(schedule, schedule.source.findings);
  if (optionOf(schedule.manifest, "delete-data") !== undefined) {
    yield refusal(
      fieldOfOption("delete-data"),
      "Backups are never deleted with their schedule.",
      "Remove it, and delete them by hand.",
    );
  }
  if (schedule.timing.steppedDays) {
    const message =
      "This fires on days that match either day field. El Carro's operator, and cron itself, would want both to match.";
    yield warning(["spec", "schedule"], message, "Check the next runs, or set one of the two to *.");
  }
}

function render(schedule: Schedule, all: readonly Manifest[] = []): KubeObject[] {
  const { target } = schedule.source;
  const declared =
    target && all.find((each) => each.kind === target.ref.kind && keyOf(refOf(each)) === keyOf(target.ref));
  const { kept, program, access, bindings, cronJobs } = renderSchedule(
    schedule,
    schedule.source.wire(schedule, declared && target.declared(declared)),
  );
  return [...kept, program, ...access, ...bindings, ...cronJobs];
}

/** One of the objects that its runs make. */
export function sampleOf(schedule: Schedule): KubeObject | undefined {
  const template = templateOf(schedule);
  return (
    template &&
    fromTemplate(template, schedule.config.namespace, { name: "holdfast-trial", labels: schedule.config.labels })
  );
}

function needsOf(schedule: Schedule): ObjectRef[] {
  const { source, config } = schedule;
  const [sample, { originClaim }] = [sampleOf(schedule), source.wire(schedule)];
  return [
    ...(source.target ? [source.target.ref] : []),
    ...(source.needs ?? []),
    ...(sample ? referencesOf(sample) : []),
    ...(originClaim ? [{ ...CLAIMS, namespace: config.namespace, name: originClaim }] : []),
  ];
}

export function describe(schedule: Schedule, now: Date): string[] {
  const { timing, timeZone, suspend, source, config, drill, startingDeadlineSeconds: deadline } = schedule;
  const runsOf = (of: Timing, count: number) =>
    of.everyMs
      ? `${of.text.slice(1)}, counted from the CronJob's creation`
      : `${nextRuns(of, timeZone, now, count)
          .map((time) => wallClock(time, timeZone))
          .join(", ")} (${timeZone})`;
  return [
    source.what,
    suspend ? "is suspended: it starts no run and prunes nothing" : `next runs: ${runsOf(timing, 3)}`,
    `a run may start ${deadline ? `${deadline} s` : "however"} late, and take ${config.timeoutSeconds} s`,
    describeRetention(config.retention),
    ...(drill && !suspend ? [`next restore drill: ${runsOf(drill.timing, 1)}`] : []),
  ];
}
