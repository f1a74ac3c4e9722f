/** What each of the three kinds comes to. Everything past their schemas works on this alone. */
import type { V1PodSpec, V1ResourceRequirements } from "@kubernetes/client-node";
import type { FieldPath } from "../../core/findings.ts";
import type { Manifest } from "../../core/format.ts";
import type { Timing } from "./cron.ts";
import type { RunnerConfig } from "./runner-config.ts";
import type { Source } from "./sources/source.ts";

export const DEFAULTS = {
  timeZone: "Etc/UTC",
  timeoutSeconds: 3_600,
  retention: 7,
  image: "node:24-alpine",
};

export interface Runner extends Pick<V1PodSpec, "imagePullSecrets" | "nodeSelector" | "tolerations"> {
  image: string;
  resources?: V1ResourceRequirements;
}

export interface Schedule {
  manifest: Manifest;
  timing: Timing;
  timeZone: string;
  /** Left out, a run may start however late. */
  startingDeadlineSeconds?: number;
  suspend: boolean;
  runner: Runner;
  config: RunnerConfig;
  source: Source;
  /** Where the manifest says what is backed up. */
  sourceField: FieldPath;
  /** The CronJob for the runs that summer time skips. */
  catchUp?: { cronJob: string; timing: Timing };
  drill?: { cronJob: string; timing: Timing; image?: string };
}
