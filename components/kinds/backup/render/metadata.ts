import { SCHEDULE_LABELS } from "../../../core/backups.ts";
import type { Metadata } from "../../../core/objects.ts";
import type { Schedule } from "../schedule.ts";

/** None of these is a label by which backups are found, or that a backed-up server's Service selects on. */
export function childMetadata({ manifest, config }: Schedule, name: string): Metadata {
  const labels = { ...manifest.metadata.labels, ...SCHEDULE_LABELS };
  return { name, namespace: config.namespace, labels };
}
