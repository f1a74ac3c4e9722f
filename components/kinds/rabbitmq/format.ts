/** RabbitmqCluster for `validate` and `render`. */
import type { Format } from "../../core/format.ts";
import type { KubeObject } from "../../core/objects.ts";
import { isSecret, valuesOf } from "../../core/secrets.ts";
import { checkManifest } from "./checks/index.ts";
import { configuredUser, renderCluster } from "./render/index.ts";
import { API_VERSION, KIND, rabbitmqClusterSchema, type RabbitmqManifest } from "./schema/index.ts";
import { DEFAULT_IMAGE } from "./version.ts";

const RANDOM = "<random>";

function readable(secret: KubeObject): KubeObject {
  const { data: _encoded, ...rest } = secret;
  // The connection string holds the placeholder percent-encoded.
  const values = Object.entries(valuesOf(secret)).map(([key, value]) => [
    key,
    value?.replaceAll(encodeURIComponent(RANDOM), RANDOM),
  ]);
  return { ...rest, stringData: Object.fromEntries(values) };
}

export const rabbitmqFormat: Format<RabbitmqManifest> = {
  apiVersion: API_VERSION,
  kind: KIND,
  schema: rabbitmqClusterSchema,
  check: checkManifest,
  render(manifest) {
    const user = { username: RANDOM, password: RANDOM, ...configuredUser(manifest) };
    const children: KubeObject[] = Object.values(
      renderCluster(manifest, { image: DEFAULT_IMAGE, cookie: RANDOM, user }),
    );
    return children.map((child) => (isSecret(child) ? readable(child) : child));
  },
};
