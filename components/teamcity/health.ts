import type { Cluster } from "../kubernetes/cluster.ts";
import type { Health } from "../kubernetes/kind.ts";
import { healthOf } from "./conditions.ts";
import { observe } from "./observe.ts";
import type { TeamCityManifest } from "./schema.ts";

export async function health(manifest: TeamCityManifest, cluster: Cluster): Promise<Health> {
  return healthOf(await observe(manifest, cluster));
}
