/** Every kind's component. */
export * from "./alloydb/component.ts";
export * from "./backup/component.ts";
export * from "./rabbitmq/component.ts";
export * from "./teamcity/component.ts";
export * from "./topology/component.ts";
