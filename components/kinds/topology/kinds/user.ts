import { z } from "zod";
import { encodeValues } from "../../../core/secrets.ts";
import { keepsSecret } from "../../../kubernetes/objects/own-secrets.ts";
import { strictObject } from "../../../kubernetes/schema/values.ts";
import { type Address, pathOf } from "../address.ts";
import type { Description, Write } from "../description.ts";
import { droppedTags } from "../guards/access.ts";
import { tagList } from "../guards/compare.ts";
import { counted, type Risk } from "../guards/risks.ts";
import { effectiveLimits, type Limits, readLimits, risksOfLimits, writeLimits } from "../limits.ts";
import { credentialsRefOf, generatedUsername, importRefOf, loginOf, type UserManifest } from "../login.ts";
import type { Observer } from "../observe/index.ts";
import { accepts, type StoredPassword, storedPasswordOf } from "../password.ts";
import { limit, localReference, rabbitmqClusterReference, tag } from "../schema.ts";

const spec = strictObject({
  /** Such as `monitoring` or `impersonator`. A change that drops one needs approval. Default: nothing. */
  tags: z.array(tag).default([]),
  /**
   * A Secret with `username`, and `password` or `passwordHash`. A change that locks clients out needs approval.
   * Default: holdfast generates the credentials.
   */
  importCredentialsSecret: localReference.optional(),
  /** A change to one that is reached already needs approval. Default: no limits. */
  limits: strictObject({
    /** -1 means none. Default: none. */
    connections: limit,
    /** -1 means none. Default: none. */
    channels: limit,
  }).optional(),
  /** Its broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
});

export type UserSpecInput = z.input<typeof spec>;

/** Stands for the password in plans. */
const RIGHT_PASSWORD = "the Secret's";

/** Why clients cannot be expected to have the new password. They can if it was changed in the Secret that they read. */
function strangenessOf({ login, origin, holding }: Write<unknown>): string | undefined {
  if (login!.passwordHash === "") return "it is left without a password";
  if (origin!.generated) return `a new password is generated, as Secret ${origin!.secret} has none`;
  if (!holding?.applied) return `the broker has another password than Secret ${origin!.secret}`;
  const { source = origin!.secret } = holding;
  return source === origin!.secret ? undefined : `its password comes from Secret ${origin!.secret}, not ${source}`;
}

/** Nothing for a user that can do nothing. */
async function lockOut(name: string, observer: Observer, cause?: string): Promise<Risk[]> {
  const { length } = (await observer.connections()).filter(({ user }) => user === name);
  const isAdmitted = (await observer.permissions()).some(({ user }) => user === name);
  const what = `lock out user ${name} and its ${counted(length, "connection")}`;
  return isAdmitted || length > 0 || (await observer.tagsOf(name)).length > 0 ? [{ what, cause }] : [];
}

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
  async risksOfWrite(write, { observer }) {
    const { spec, live, login } = write;
    if (!live) return [];
    const name = login!.username;
    const strangeness = live.password === RIGHT_PASSWORD ? undefined : strangenessOf(write);
    return [
      ...(strangeness ? await lockOut(name, observer, strangeness) : []),
      ...droppedTags(name, await observer.tagsOf(name), spec.tags),
      ...(await risksOfLimits(`user ${name}`, live.limits as Limits, spec.limits, {
        connections: async () => (await observer.connections()).filter(({ user }) => user === name),
        channels: async () => (await observer.channels()).filter((user) => user === name),
      })),
    ];
  },
  risksOfRemoval: (address, { observer }) => lockOut((address as Extract<Address, { name: string }>).name, observer),
  needs: (manifest) => [importRefOf(manifest) ?? []].flat(),
  // Clients read that Secret, and must not find credentials in it that the broker has not been given.
  holds: (manifest) => [importRefOf(manifest) ?? []].flat(),
  login: loginOf,
  complete(manifest, all) {
    const own = credentialsRefOf(manifest.metadata);
    if (!keepsSecret(all, own) || importRefOf(manifest)?.name === own.name) return manifest;
    const { importCredentialsSecret = { name: own.name } } = manifest.spec;
    return { ...manifest, spec: { ...manifest.spec, importCredentialsSecret }, hasOwnSecret: true };
  },
  secret(manifest, login) {
    const { apiVersion, kind, name, namespace } = credentialsRefOf(manifest.metadata);
    const imported = importRefOf(manifest);
    // The user's own Secret may have that very name.
    if (imported?.name === name || (manifest as UserManifest).hasOwnSecret) return undefined;
    const metadata = { name, namespace, labels: { "rabbitmq.com/topology-operator": "true" } };
    const secret = { apiVersion, kind, metadata, type: "Opaque" };
    if (login) return { ...secret, data: encodeValues({ ...login }) };
    const stringData = imported
      ? { username: "<imported>", password: "<imported>" }
      : { username: generatedUsername(manifest.metadata), password: "<random>" };
    return { ...secret, stringData };
  },
};
