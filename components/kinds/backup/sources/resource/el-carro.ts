/** The `spec` of El Carro's `Backup`. One that its controller rejects never gets a phase, so it is checked here. */
import { z } from "zod";
import { type Finding, refusal, warning } from "../../../../core/findings.ts";
import { explained, quantitySchema, strictObject } from "../../../../kubernetes/schema/values.ts";

const text = z.string().optional();
const flag = z.boolean().optional();
const count = z.int32().min(0).optional();
const gcs = z
  .string()
  .refine((path) => /^gs:\/\/./.test(path), explained("This is not a bucket's path.", "Start it with gs://."))
  .optional();

export const elCarroBackupSchema = strictObject({
  /** The Instance to back up. Required. */
  instance: z.string().min(1),
  /** The controller does not apply its own documented default, so it is written out. Default: `Snapshot`. */
  type: z.enum(["Snapshot", "Physical"]).default("Snapshot"),
  /** What a physical backup covers. Default: El Carro's. */
  subType: z.enum(["Instance", "Database", "Tablespace", "Datafile"]).optional(),
  /** Only checks that a backup exists. Default: one is made. */
  mode: z.literal("VerifyExists").optional(),
  /** Default: El Carro's. */
  volumeSnapshotClass: text,
  /** Pruning leaves the data. Default: false. */
  keepDataOnDeletion: flag,
  /** The databases or tablespaces of `subType`. Default: none. */
  backupItems: z.array(z.string()).optional(),
  /** A backup set, and not image copies. Default: El Carro's. */
  backupset: flag,
  /** Default: false. */
  compressed: flag,
  /** Looks for logical corruption too. Default: false. */
  checkLogical: flag,
  /** The degree of parallelism. Default: El Carro's. */
  dop: z.int().min(1).max(100).optional(),
  /** The incremental level. Default: 0. */
  level: count,
  /** Files in each backup set. Default: El Carro's. */
  filesperset: count,
  /** Splits large files. Default: El Carro's. */
  sectionSize: quantitySchema.optional(),
  /** Default: El Carro's. */
  timeLimitMinutes: count,
  /** A folder in the database's pod. Default: El Carro's. */
  localPath: text,
  /** Where the backup goes, as in `gs://bucket/path`. Default: no bucket. */
  gcsPath: gcs,
  /** The same, with a folder for each backup. Default: no bucket. */
  gcsDir: gcs,
});

export function checkBackupSpec(spec: unknown, at: string[]): Finding[] {
  const { type, subType = "Instance", gcsDir, keepDataOnDeletion } = spec as z.output<typeof elCarroBackupSchema>;
  const findings: Finding[] = [];
  if (type === "Snapshot" && subType !== "Instance") {
    findings.push(
      refusal([...at, "subType"], `A snapshot cannot be of a ${subType}.`, "Use Instance, or the type Physical."),
    );
  }
  if (gcsDir) {
    findings.push(
      warning(
        [...at, "gcsDir"],
        "El Carro's upload ignores this field.",
        "Use gcsPath, under which each run gets a path of its own.",
      ),
    );
  }
  if (keepDataOnDeletion) {
    findings.push(
      warning(
        [...at, "keepDataOnDeletion"],
        "El Carro ignores this field, so pruning erases the data.",
        "Keep more backups instead.",
      ),
    );
  }
  return findings;
}
