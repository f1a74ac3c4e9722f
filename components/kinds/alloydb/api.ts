/** All that another kind may import. */
export { leadersOf, memberNamed, membersOf } from "./family.ts";
export { alloyDb, FailedPrecondition, type Resource } from "./google/api.ts";
export { googleConfigIn, SETTINGS } from "./google/settings.ts";
export { CLUSTER_NAME, clusterIn, ID, idIn, locationIn } from "./names.ts";
export { readPassword } from "./password.ts";
export { Resolver } from "./references.ts";
export type { InstanceManifest, UserManifest } from "./schema/index.ts";
export { configSchema } from "./steps.ts";
export { resolve } from "./wanted.ts";
