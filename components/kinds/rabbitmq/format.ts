/** RabbitmqCluster for `validate` and `render`. */
import type { Format } from "../../core/format.ts";
import type { KubeObject } from "../../core/objects.ts";
import { isSecret, valuesOf } from "../../core/secrets.ts";
import { keepsSecret } from "../../kubernetes/objects/own-secrets.ts";
import { checkManifest } from "./checks/index.ts";
import { refsOf } from "./names.ts";
import { configuredUser, ownsDefaultUser, renderCluster } from "./render/index.ts";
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
  complete(manifest, all) {
    const refs = refsOf(manifest.metadata);
    const own = ownsDefaultUser(manifest) &&
      keepsSecret(all, refs.defaultUser) && { externalSecret: { name: refs.defaultUser.name } };
    const spec = { ...manifest.spec, secretBackend: { ...manifest.spec.secretBackend, ...own } };
    return { ...manifest, spec, ...(keepsSecret(all, refs.cookie) && { hasOwnCookie: true }) };
  },
  // Its pods would start with different cookies.
  holds: ({ hasOwnCookie, metadata }) => (hasOwnCookie ? [refsOf(metadata).cookie] : []),
  render(manifest) {
    const user = { username: RANDOM, password: RANDOM, ...configuredUser(manifest) };
    const rendered = renderCluster(manifest, { image: DEFAULT_IMAGE, cookie: RANDOM, user });
    const children = Object.values<KubeObject>({ ...rendered }).filter(
      (each) => !manifest.hasOwnCookie || each !== rendered.cookie,
    );
    return children.map((child) => (isSecret(child) ? readable(child) : child));
  },
};
