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
  instance: z.string().min(1),
  /** The controller does not apply its own documented default, so it is written out. */
  type: z.enum(["Snapshot", "Physical"]).default("Snapshot"),
  subType: z.enum(["Instance", "Database", "Tablespace", "Datafile"]).optional(),
  mode: z.literal("VerifyExists").optional(),
  volumeSnapshotClass: text,
  keepDataOnDeletion: flag,
  backupItems: z.array(z.string()).optional(),
  backupset: flag,
  compressed: flag,
  checkLogical: flag,
  dop: z.int().min(1).max(100).optional(),
  level: count,
  filesperset: count,
  sectionSize: quantitySchema.optional(),
  timeLimitMinutes: count,
  localPath: text,
  gcsPath: gcs,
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
