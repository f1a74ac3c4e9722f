export * from "./kinds/alloydb/component.ts";
export * from "./kinds/backup/component.ts";
export { Environment } from "./environment/component.ts";
export type { DeepInput, ManifestArgs } from "./runtime/component.ts";
export { RabbitmqCluster, type RabbitmqClusterArgs } from "./kinds/rabbitmq/component.ts";
export { TeamCity, type TeamCityArgs } from "./kinds/teamcity/component.ts";
export * from "./kinds/topology/component.ts";
