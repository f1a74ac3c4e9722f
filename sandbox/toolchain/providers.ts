import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

/** The providers that holdfast's programs load. */
export const PROVIDERS = ["kubernetes", "command"] as const;
export type Provider = (typeof PROVIDERS)[number];

/** The version of an installed `@pulumi` package. A provider's SDK asks for the plugin of the same version. */
export function sdkVersion(name: Provider | "pulumi" | "gcp"): string {
  return (require(`@pulumi/${name}/package.json`) as { version: string }).version;
}

/** Where the engine looks for the provider, under its home. */
export function pluginPath(name: Provider): string {
  return `plugins/resource-${name}-v${sdkVersion(name)}/pulumi-resource-${name}`;
}
