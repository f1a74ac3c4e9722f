import type { Cluster } from "../../kubernetes/client/cluster.ts";
import type { Health } from "../../core/kind.ts";
import { healthOf } from "./health.ts";
import { observe } from "./observe.ts";
import type { TeamCityManifest } from "./schema/index.ts";

export async function health(manifest: TeamCityManifest, cluster: Cluster): Promise<Health> {
  return healthOf(await observe(manifest, cluster));
}
