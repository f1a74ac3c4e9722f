/** The schedules as components, for use in any Pulumi program. */
import type * as pulumi from "@pulumi/pulumi";
import type { ArgsWithSpec } from "../../runtime/arguments.ts";
import { ManifestComponent } from "../../runtime/component.ts";
import { backupScheduleKind, cronAnythingKind, elCarroScheduleKind } from "./index.ts";
import type * as elCarro from "./schema/el-carro.ts";
import type { BackupScheduleSpecInput, OwnManifest } from "./schema/own.ts";

export type BackupScheduleArgs = ArgsWithSpec<BackupScheduleSpecInput>;
export type ElCarroBackupScheduleArgs = ArgsWithSpec<elCarro.ElCarroScheduleSpecInput>;
export type CronAnythingArgs = ArgsWithSpec<elCarro.CronAnythingSpecInput>;

/**
 * Backups that run without holdfast. What it backs up is read from the cluster, so make it depend on that.
 *
 * @example
 * new BackupSchedule("events", { spec: { schedule: "@daily", source: { rabbitmq: { name: events.metadata.name } } } });
 */
export class BackupSchedule extends ManifestComponent<OwnManifest> {
  /** @internal */
  static readonly kind = backupScheduleKind;

  constructor(name: string, args: BackupScheduleArgs, opts?: pulumi.ComponentResourceOptions) {
    super(backupScheduleKind, name, args, opts);
  }
}

export class ElCarroBackupSchedule extends ManifestComponent<elCarro.ElCarroScheduleManifest> {
  /** @internal */
  static readonly kind = elCarroScheduleKind;

  constructor(name: string, args: ElCarroBackupScheduleArgs, opts?: pulumi.ComponentResourceOptions) {
    super(elCarroScheduleKind, name, args, opts);
  }
}

export class CronAnything extends ManifestComponent<elCarro.CronAnythingManifest> {
  /** @internal */
  static readonly kind = cronAnythingKind;

  constructor(name: string, args: CronAnythingArgs, opts?: pulumi.ComponentResourceOptions) {
    super(cronAnythingKind, name, args, opts);
  }
}
