import type { V1ConfigMap } from "@kubernetes/client-node";
import type { Rendered } from "../../../core/objects.ts";
import type { RabbitmqManifest } from "../schema/index.ts";
import { configFiles } from "./config.ts";
import { childMetadata } from "./metadata.ts";
import { namesOf } from "./names.ts";
import { pluginsOf } from "./settings.ts";

export type ConfigMap = Rendered<V1ConfigMap> & { data: Record<string, string> };

function configMap(manifest: RabbitmqManifest, name: string, data: Record<string, string>): ConfigMap {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: childMetadata(manifest, name), data };
}

export function renderPluginsConf(manifest: RabbitmqManifest): ConfigMap {
  const data = { enabled_plugins: `[${pluginsOf(manifest).join(",")}].` };
  return configMap(manifest, namesOf(manifest.metadata.name).pluginsConf, data);
}

export function renderServerConf(manifest: RabbitmqManifest): ConfigMap {
  return configMap(manifest, namesOf(manifest.metadata.name).serverConf, configFiles(manifest));
}
