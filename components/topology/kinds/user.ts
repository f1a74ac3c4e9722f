import { z } from "zod";
import { strictObject } from "../../kubernetes/api/values.ts";
import { encodeValues } from "../../kubernetes/secrets.ts";
import { pathOf } from "../address.ts";
import { tagList } from "../compare.ts";
import type { Description } from "../description.ts";
import { effectiveLimits, readLimits, writeLimits } from "../limits.ts";
import { credentialsRefOf, generatedUsername, importRefOf, loginOf } from "../login.ts";
import { accepts, type StoredPassword, storedPasswordOf } from "../password.ts";
import { limit, localReference, rabbitmqClusterReference } from "../schema.ts";

const spec = strictObject({
  /** What it may do in the management UI. Default: nothing. */
  tags: z.array(z.enum(["management", "policymaker", "monitoring", "administrator"])).default([]),
  /** A Secret with `username`, and `password` or `passwordHash`. Default: holdfast generates the credentials. */
  importCredentialsSecret: localReference.optional(),
  /** Default: no limits. */
  limits: strictObject({ connections: limit, channels: limit }).optional(),
  rabbitmqClusterReference,
});

export type UserSpecInput = z.input<typeof spec>;

/** Stands for the password in plans. */
const RIGHT_PASSWORD = "the Secret's";

export const user: Description<z.output<typeof spec>> = {
  kind: "User",
  spec,
  address: ({ login }) => login && { type: "user", name: login.username },
  settings: ({ tags, limits }) => ({ password: RIGHT_PASSWORD, tags: tagList(tags), limits: effectiveLimits(limits) }),
  async read(api, address, { login }) {
    const live = await api.get<StoredPassword & { tags: string[] }>(pathOf(address));
    if (!live) return undefined;
    const limits = await readLimits(api, "user", login!.username);
    return { password: accepts(live, login!) ? RIGHT_PASSWORD : "another", tags: tagList(live.tags), limits };
  },
  async write(api, address, { spec: { tags, limits }, login }) {
    await api.send("PUT", pathOf(address), { ...storedPasswordOf(login!), tags: tags.join(",") });
    await writeLimits(api, "user", login!.username, limits);
  },
  needs: (manifest) => [importRefOf(manifest) ?? []].flat(),
  login: loginOf,
  secret(manifest, login) {
    const { apiVersion, kind, name, namespace } = credentialsRefOf(manifest.metadata);
    const imported = importRefOf(manifest);
    // The user's own Secret may have that very name.
    if (imported?.name === name) return undefined;
    const metadata = { name, namespace, labels: { "rabbitmq.com/topology-operator": "true" } };
    const secret = { apiVersion, kind, metadata, type: "Opaque" };
    if (login) return { ...secret, data: encodeValues({ ...login }) };
    const stringData = imported
      ? { username: "<imported>", password: "<imported>" }
      : { username: generatedUsername(manifest.metadata), password: "<random>" };
    return { ...secret, stringData };
  },
};
