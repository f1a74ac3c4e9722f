/** El Carro's `BackupSchedule` and `CronAnything`. What they have no field for is an annotation. */
import { partition } from "es-toolkit/array";
import { z } from "zod";
import { durationMs, type Option, optionOf, TEXT, TIME } from "../../../core/annotations.ts";
import { type Finding, warning } from "../../../core/findings.ts";
import type { Manifest } from "../../../core/format.ts";
import { nameSchemas } from "../../../kubernetes/schema/metadata.ts";
import { explained, labelsSchema, optionalText, strictObject } from "../../../kubernetes/schema/schema.ts";
import { isTimeZone } from "../cron.ts";
import { backupNameOf, CRON_JOB_NAME_LENGTH, DATE_AND_TIME, EL_CARRO_LABELS, shorten } from "../names.ts";
import type { Finish, RunnerConfig } from "../runner-config.ts";
import { DEFAULTS, type Schedule } from "../schedule.ts";
import { EL_CARRO, EL_CARRO_FINISH } from "../sources/resource/driver.ts";
import { elCarroBackupSchema } from "../sources/resource/el-carro.ts";
import { fieldPathSchema, resourceSource, templateSchema } from "../sources/resource/source.ts";
import { countSchema, cronSchema, deadlineSchema, scheduleMetadata, timingOf } from "./fields.ts";

export const EL_CARRO_OPTIONS: Record<string, Option> = {
  "time-zone": { accepts: isTimeZone, expected: () => 'a name such as "Europe/Berlin"' },
  "run-timeout": TIME,
  "runner-image": TEXT,
};

const scheduleSpec = strictObject({
  /** Five cron fields, or a word such as `@daily`. A change that prunes a backup sooner needs approval. Required. */
  schedule: cronSchema,
  /** The `spec` of each Backup. A change applies from the next run. Required. */
  backupSpec: elCarroBackupSchema,
  /** For each Backup. A change applies from the next run. Default: none. */
  backupLabels: labelsSchema.optional(),
  /** How late a run may start. A change is safe. Default: however late. */
  startingDeadlineSeconds: deadlineSchema.optional(),
  /** Starts no run and prunes nothing. A change to true needs approval. Default: false. */
  suspend: z.boolean().default(false),
  /** A change that prunes a backup sooner needs approval. Default: the last 7. */
  backupRetentionPolicy: strictObject({
    /** The newest successes to keep; 0 never deletes. Default: 7. */
    backupRetention: countSchema.default(DEFAULTS.retention),
  }).prefault({}),
});

export const elCarroScheduleSchema = strictObject({
  apiVersion: z.literal(EL_CARRO),
  kind: z.literal("BackupSchedule"),
  metadata: scheduleMetadata(58),
  spec: scheduleSpec,
});

const field = strictObject({
  /** As in `{.status.completionTime}`. Required. */
  fieldPath: fieldPathSchema,
});

const cronSpec = strictObject({
  /** Five cron fields, or a word such as `@daily`. A change that prunes sooner needs approval. Required. */
  schedule: cronSchema,
  /** The object that each run creates. A change applies from the next run. Required. */
  template: templateSchema,
  /** How late a run may start. A change is safe. Default: however late. */
  triggerDeadlineSeconds: deadlineSchema.optional(),
  /** What a run does while an earlier one is unfinished. A change applies from the next. Default: `Allow`. */
  concurrencyPolicy: z.enum(["Allow", "Forbid", "Replace"]).default("Allow"),
  /** Starts no run and prunes nothing. A change to true needs approval. Default: false. */
  suspend: z.boolean().default(false),
  /** It changes nothing, since what a schedule made outlives it. Default: false. */
  cascadeDelete: z.boolean().optional(),
  /** How each object's name starts. A change applies from the next run. Default: the schedule's name. */
  resourceBaseName: optionalText,
  /** A Go layout for the name's end. A change applies from the next run. Default: Unix seconds. */
  resourceTimestampFormat: optionalText,
  /** No run starts while this many objects exist. A change applies from the next run. Default: no limit. */
  totalResourceLimit: z.int32().min(1).optional(),
  /** How to tell that one has ended. A change that prunes sooner needs approval. Default: none ever has. */
  finishableStrategy: strictObject({
    /** Required. */
    type: z.enum(["StringField", "TimestampField"]),
    /** Required for that type. */
    stringField: strictObject({
      /** As in `{.status.phase}`. Required. */
      fieldPath: fieldPathSchema,
      /** One with "fail" or "error" in it is a failure. Required. */
      finishedValues: z.array(z.string()).min(1),
    }).optional(),
    /** A field that is set when it ends. Required for that type. */
    timestampField: field.optional(),
  })
    .refine(
      ({ type, stringField, timestampField }) =>
        type === "StringField" ? stringField && !timestampField : timestampField && !stringField,
      explained(
        "The strategy's block is not the one that its type names.",
        "Give stringField for StringField, or timestampField for TimestampField.",
      ),
    )
    .optional(),
  /** A change that prunes sooner needs approval. Default: everything is kept. */
  retention: strictObject({
    /** The finished objects to keep. Default: all. */
    historyCountLimit: z.int32().min(0).optional(),
    /** How long to keep one. Default: for ever. */
    historyTimeLimitSeconds: z.int().min(0).optional(),
    /** Where an object's age is read. Default: from its run's time. */
    resourceTimestampStrategy: strictObject({
      /** Required. */
      type: z.literal("Field"),
      /** Required. */
      field,
    }).optional(),
  }).prefault({}),
}).refine(
  ({ resourceBaseName = "a", resourceTimestampFormat }) =>
    nameSchemas.subdomain.safeParse(backupNameOf(resourceBaseName, resourceTimestampFormat, new Date(0))).success,
  explained(
    "resourceBaseName and resourceTimestampFormat do not make a valid name.",
    'Use lower-case letters, and a layout such as "20060102-150405".',
  ),
);

export const cronAnythingSchema = strictObject({
  apiVersion: z.literal(EL_CARRO),
  kind: z.literal("CronAnything"),
  metadata: scheduleMetadata(63),
  spec: cronSpec,
});

export type ElCarroScheduleManifest = z.output<typeof elCarroScheduleSchema>;
export type CronAnythingManifest = z.output<typeof cronAnythingSchema>;
export type ElCarroScheduleSpecInput = z.input<typeof scheduleSpec>;
export type CronAnythingSpecInput = z.input<typeof cronSpec>;

type Rest = Pick<Schedule, "source" | "sourceField" | "startingDeadlineSeconds">;
type OwnConfig = Pick<
  RunnerConfig,
  "baseName" | "timeFormat" | "labels" | "overlap" | "limit" | "retention" | "timeoutSeconds"
>;

/** `cronName` is that of the CronAnything, which is what the backups' label holds. */
function scheduleOf(
  manifest: Manifest & { spec: { schedule: string; suspend: boolean } },
  cronName: string,
  rest: Rest,
  config: OwnConfig,
): Schedule {
  const limit = optionOf(manifest, "run-timeout");
  const zone = optionOf(manifest, "time-zone") ?? "";
  return {
    ...rest,
    manifest,
    timing: timingOf(manifest.spec.schedule),
    // An annotation that is not valid has been reported, and must not break the rest of the report.
    timeZone: zone && isTimeZone(zone) ? zone : DEFAULTS.timeZone,
    suspend: manifest.spec.suspend,
    runner: { image: optionOf(manifest, "runner-image") ?? DEFAULTS.image },
    config: {
      ...config,
      namespace: manifest.metadata.namespace!,
      cronJob: shorten(cronName, CRON_JOB_NAME_LENGTH),
      ledger: "",
      selector: { [EL_CARRO_LABELS.schedule]: cronName },
      timeLabel: EL_CARRO_LABELS.time,
      timeoutSeconds: limit ? durationMs(limit) / 1_000 : config.timeoutSeconds,
      driver: rest.source.driver,
    },
  };
}

export function elCarroSchedule(manifest: ElCarroScheduleManifest): Schedule {
  const { backupSpec, backupLabels = {}, backupRetentionPolicy, startingDeadlineSeconds } = manifest.spec;
  const cronName = `${manifest.metadata.name}-cron`;
  const template = { apiVersion: EL_CARRO, kind: "Backup", spec: backupSpec };
  const source = resourceSource({ type: "resource", template, finish: EL_CARRO_FINISH }, { specField: ["backupSpec"] });
  return scheduleOf(
    manifest,
    cronName,
    { source, sourceField: ["spec"], startingDeadlineSeconds },
    {
      baseName: cronName,
      timeFormat: DATE_AND_TIME,
      labels: backupLabels,
      overlap: "Forbid",
      timeoutSeconds: Math.max(DEFAULTS.timeoutSeconds, ((backupSpec.timeLimitMinutes ?? 0) + 10) * 60),
      retention: { by: "successes", last: backupRetentionPolicy.backupRetention, timeZone: DEFAULTS.timeZone },
    },
  );
}

function finishOf({ finishableStrategy: strategy }: CronAnythingManifest["spec"]): Finish | undefined {
  if (!strategy?.stringField) return strategy?.timestampField;
  const [failed, succeeded] = partition(strategy.stringField.finishedValues, (value) => /fail|error/i.test(value));
  return { fieldPath: strategy.stringField.fieldPath, succeeded, failed };
}

export function cronAnythingSchedule(manifest: CronAnythingManifest): Schedule {
  const { metadata, spec } = manifest;
  const { historyCountLimit: count, historyTimeLimitSeconds: seconds, resourceTimestampStrategy } = spec.retention;
  const source = resourceSource({
    type: "resource",
    template: spec.template,
    finish: finishOf(spec),
    datePath: resourceTimestampStrategy?.field.fieldPath,
  });
  return scheduleOf(
    manifest,
    metadata.name,
    { source, sourceField: ["spec"], startingDeadlineSeconds: spec.triggerDeadlineSeconds },
    {
      baseName: spec.resourceBaseName ?? metadata.name,
      timeFormat: spec.resourceTimestampFormat,
      labels: {},
      overlap: spec.concurrencyPolicy,
      limit: spec.totalResourceLimit,
      timeoutSeconds: DEFAULTS.timeoutSeconds,
      retention: { by: "history", count, seconds },
    },
  );
}

export function* checkCronAnything({ spec }: CronAnythingManifest): Generator<Finding> {
  if (spec.cascadeDelete) {
    yield warning(["spec", "cascadeDelete"], "This has no effect: what a schedule made outlives it.", "Remove it.");
  }
  if (spec.finishableStrategy) return;
  const fix = "Add a finishableStrategy.";
  if (Object.keys(spec.retention).length > 0)
    yield warning(["spec", "retention"], "Nothing counts as finished, so nothing is pruned.", fix);
  if (spec.concurrencyPolicy === "Replace") {
    yield warning(
      ["spec", "concurrencyPolicy"],
      "Nothing counts as finished, so each run deletes all that came before.",
      fix,
    );
  }
  if (spec.concurrencyPolicy === "Forbid") {
    yield warning(
      ["spec", "concurrencyPolicy"],
      "Nothing counts as finished, so runs are skipped until the time limit has passed.",
      fix,
    );
  }
}
