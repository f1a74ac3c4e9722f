import type { Metadata } from "../../kubernetes/objects.ts";
import type { Schedule } from "../schedule.ts";

/** None of these is a label by which backups are found, or that a backed-up server's Service selects on. */
export function childMetadata({ manifest, orders }: Schedule, name: string): Metadata {
  const labels = { ...manifest.metadata.labels, "app.kubernetes.io/component": "backup-schedule" };
  return { name, namespace: orders.namespace, labels };
}
