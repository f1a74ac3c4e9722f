import type { Cluster } from "../../core/cluster.ts";
import type { Health } from "../../core/health.ts";
import type { Procedure } from "../../core/procedure.ts";
import { detach } from "../../kubernetes/objects/adoption.ts";
import { healthOf } from "./health.ts";
import { observe } from "./observe.ts";
import type { TeamCityManifest } from "./schema/index.ts";
import { backUp } from "./steps/backup.ts";
import { cover, uncover } from "./steps/cover.ts";
import { connect } from "./steps/database.ts";
import { recreate } from "./steps/recreate.ts";
import { settle } from "./steps/settle.ts";

export { assess } from "./assess.ts";

export const procedures: Procedure[] = [detach, backUp, connect, cover, recreate, settle, uncover];

export async function health(manifest: TeamCityManifest, cluster: Cluster): Promise<Health> {
  return healthOf(await observe(manifest, cluster));
}
