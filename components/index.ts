export { Environment } from "./environment/component.ts";
export type { EnvironmentOutputs } from "./environment/outputs.ts";
export * from "./kinds/components.ts";
export type { DeepInput, ManifestArgs } from "./runtime/arguments.ts";
export { providerSettings } from "./runtime/provider.ts";
