import { SETTINGS } from "../alloydb/google/settings.ts";
import type { Kind } from "../../core/kind.ts";
import { scheduleKind } from "./kind.ts";
import * as elCarro from "./schema/el-carro.ts";
import { OWN_API_VERSION, ownSchedule, ownSchema } from "./schema/own.ts";
import { EL_CARRO } from "./sources/resource/driver.ts";

export const backupScheduleKind = scheduleKind({
  apiVersion: OWN_API_VERSION,
  kind: "BackupSchedule",
  type: "holdfast:backup:BackupSchedule",
  commonName: true,
  settings: SETTINGS,
  schema: ownSchema,
  scheduleOf: ownSchedule,
});

const ofElCarro = { apiVersion: EL_CARRO, options: elCarro.EL_CARRO_OPTIONS, commonName: true, sharesGroup: true };

export const elCarroScheduleKind = scheduleKind({
  ...ofElCarro,
  kind: "BackupSchedule",
  type: "holdfast:backup:ElCarroBackupSchedule",
  schema: elCarro.elCarroScheduleSchema,
  scheduleOf: elCarro.elCarroSchedule,
});

export const cronAnythingKind = scheduleKind({
  ...ofElCarro,
  kind: "CronAnything",
  type: "holdfast:backup:CronAnything",
  schema: elCarro.cronAnythingSchema,
  scheduleOf: elCarro.cronAnythingSchedule,
  check: elCarro.checkCronAnything,
});

export const backupKinds: Kind[] = [backupScheduleKind, elCarroScheduleKind, cronAnythingKind];
