/** All that another kind may import. */
export { Broker } from "./broker.ts";
export { newPassword } from "./credentials.ts";
export { rabbitmqFormat } from "./format.ts";
export { parseUserFile, storedUserOf } from "./guards/credentials.ts";
export { deniesTransientQueues, PERMIT_TRANSIENT, permitsTransientQueues } from "./guards/deprecations.ts";
export { rabbitmqKind } from "./index.ts";
export { labelOfCluster, refsOf } from "./names.ts";
export { imageIn } from "./observe/index.ts";
export { listPods } from "./observe/nodes.ts";
export { DEFAULTS_FILE, USER_FILE } from "./render/config.ts";
export { parseIni } from "./render/ini.ts";
export { BROKER_CONTAINER, DATA_VOLUME, namesOf } from "./render/names.ts";
export { DEFAULT_USER_FILE, type User } from "./render/secrets.ts";
export { imageOf, isPersistent, replicasOf } from "./render/settings.ts";
export { CONF_DIRECTORY, MOUNTED_USER_FILE } from "./render/volumes.ts";
export type { RabbitmqManifest } from "./schema/index.ts";
export { amqpUrlOf } from "./url.ts";
export { DEFAULT_IMAGE, formatVersion, isBefore, parseVersion, type Version, versionOf } from "./version.ts";
