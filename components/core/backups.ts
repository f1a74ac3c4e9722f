/** What `holdfast backup` needs of a kind that makes backups. */

export interface Backup {
  name: string;
  /** An ISO time. */
  created: string;
  phase: "Succeeded" | "Failed" | "Unfinished";
  /** What it holds, or what went wrong. */
  detail?: string;
  /** Why it may be of a source that had lost its data, and which earlier backup is not. */
  doubt?: string;
}

/** Gets each line that a run prints, and what it waits for in between. */
export interface Watcher {
  did(what: string): void;
  waiting(what: string | undefined): void;
}

export interface RestoreOptions {
  /** The name of what is restored into. */
  into?: string;
  /** A Secret that describes an empty database. */
  database?: string;
}

export interface Restore {
  /** What it will do and what it leaves out, a sentence each. */
  plan: string[];
  /** Gives what is left for the user to do, if anything. */
  run(watcher: Watcher): Promise<string | undefined>;
}

export interface Backups {
  /** Newest first. */
  list(): Promise<Backup[]>;
  /** Takes a backup now, or runs the restore drill. Throws if that fails. */
  run(what: "backup" | "drill", watcher: Watcher): Promise<void>;
  /** Changes nothing. */
  planRestore(backup: Backup, options: RestoreOptions): Promise<Restore>;
}

/** A schedule that was renamed, removed or pointed elsewhere, as far as its backups show it. */
export interface FormerSchedule {
  name: string;
  backups: Omit<Backups, "run">;
}

/** A schedule finds its backups by these, so they can never change. */
export const BACKUP_LABELS = {
  schedule: "holdfast.dev/schedule",
  /** A digest of what is backed up, so that a schedule which is pointed elsewhere leaves its earlier backups alone. */
  source: "holdfast.dev/source",
  time: "holdfast.dev/schedule-time",
  run: "holdfast.dev/run",
  origin: "holdfast.dev/origin",
  cronJob: "holdfast.dev/cron-job",
  /** On the CronJob for the runs that summer time skips. */
  catchUp: "holdfast.dev/catch-up",
};

/** On every object that is applied for a schedule. */
export const SCHEDULE_LABELS = { "app.kubernetes.io/component": "backup-schedule" };
