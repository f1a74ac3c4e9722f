export * from "./alloydb/components.ts";
export * from "./backup/components.ts";
export { Environment } from "./environment/component.ts";
export type { DeepInput, ManifestArgs } from "./environment/standalone.ts";
export { RabbitmqCluster, type RabbitmqClusterArgs } from "./rabbitmq/component.ts";
export { TeamCity, type TeamCityArgs } from "./teamcity/component.ts";
export * from "./topology/components.ts";
