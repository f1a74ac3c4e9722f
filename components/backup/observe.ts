/** Reads a schedule as it runs now, and its backups if the manifest would treat them otherwise. */
import type { V1ConfigMap, V1CronJob } from "@kubernetes/client-node";
import { pick } from "es-toolkit/object";
import { z } from "zod";
import { HoldfastError } from "../kubernetes/findings.ts";
import type { Context } from "../kubernetes/kind.ts";
import { appliedDigestOf, mark } from "../kubernetes/marks.ts";
import { type KubeObject, refOf } from "../kubernetes/objects.ts";
import { readCron } from "./cron.ts";
import { type Edit, treatsBackupsAlike, type Version } from "./guards.ts";
import type { RenderedSchedule } from "./render/index.ts";
import { CONFIG_FILE, type RunnerConfig } from "./runner-config.ts";
import { DEFAULTS } from "./schedule.ts";
import { DRIVER_TYPES, listBackups } from "./sources/drivers.ts";

const readable = z.object({
  selector: z.record(z.string(), z.string()),
  retention: z.object({ by: z.enum(["successes", "history"]) }),
  driver: z.object({ type: z.enum(DRIVER_TYPES) }),
});

/** Nothing for what a hand edit has spoilt, since no runner could prune by that. */
export function configIn(program: KubeObject | undefined): RunnerConfig | undefined {
  try {
    const config: unknown = JSON.parse((program as V1ConfigMap | undefined)?.data?.[CONFIG_FILE] ?? "");
    return readable.safeParse(config).success ? (config as RunnerConfig) : undefined;
  } catch {
    return undefined;
  }
}

function clockIn(cronJob: KubeObject | undefined): Omit<Version, "config"> | undefined {
  const {
    schedule = "",
    timeZone = DEFAULTS.timeZone,
    suspend = false,
    jobTemplate,
  } = (cronJob as V1CronJob | undefined)?.spec ?? {};
  const timing = readCron(schedule);
  return "problem" in timing ? undefined : { timing, timeZone, suspend, pod: jobTemplate?.spec?.template.spec };
}

export async function observe({ program, cronJobs: [cronJob] }: RenderedSchedule, context: Context): Promise<Edit> {
  const [liveProgram, liveCronJob] = await Promise.all([program, cronJob!].map((each) => context.live(refOf(each))));
  const after = { config: configIn(program)!, ...clockIn(cronJob)! };
  const config = configIn(liveProgram);
  // Putting back a time that was changed by hand costs nothing that the manifest had not cost before.
  const isAsApplied = appliedDigestOf(liveCronJob) === appliedDigestOf(mark({ part: "object", object: cronJob! }, ""));
  const clock = { ...clockIn(liveCronJob), ...(isAsApplied && pick(after, ["timing", "timeZone"])) };
  const before = config && { ...after, ...clock, config };
  if (before && treatsBackupsAlike(before, after)) return { before, after, backups: { before: [], after: [] } };

  const list = (version?: Version) =>
    version ? listBackups({ api: context.cluster, config: version.config, stackConfig: context.config }) : [];
  try {
    const [was, is] = await Promise.all([list(before), list(after)]);
    return { before, after, backups: { before: was, after: is } };
  } catch (error) {
    if (!(error instanceof HoldfastError)) throw error;
    return { before, after, backups: { unknown: error.message } };
  }
}
