import { z } from "zod";
import { refusal } from "../../../core/findings.ts";
import type { Manifest } from "../../../core/format.ts";
import { keyOf, type KubeObject, type ObjectRef, refOf } from "../../../core/objects.ts";
import { isSecret, valuesOf } from "../../../core/secrets.ts";
import { strictObject } from "../../../kubernetes/schema/values.ts";
import { type NamedAddress, pathOf } from "../address.ts";
import type { Description } from "../description.ts";
import { grantsAny, narrowing, type Permissions } from "../guards/access.ts";
import { counted } from "../guards/risks.ts";
import { credentialsRefOf, generatedUsername, importRefOf, loginOf, type UserManifest } from "../login.ts";
import type { Client } from "../observe/index.ts";
import { API_VERSION, brokerName, localReference, rabbitmqClusterReference } from "../schema.ts";

const pattern = z.string().default("");

const spec = strictObject({
  /** A user's name in RabbitMQ. A change removes the old user's rights. Required, unless there is `userReference`. */
  user: brokerName.optional(),
  /** A User in the same namespace. A change removes the old user's rights. Required, unless there is `user`. */
  userReference: localReference.optional(),
  /** A change makes a new permission and removes the old one. Required. */
  vhost: brokerName,
  /**
   * Regular expressions for the names that it may act on. One that is left out allows nothing. A change that narrows
   * them needs approval. Required.
   */
  permissions: strictObject({
    /** What it may declare and delete. Default: nothing. */
    configure: pattern,
    /** What it may publish to. Default: nothing. */
    write: pattern,
    /** What it may consume from. Default: nothing. */
    read: pattern,
  }),
  /** Its broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
});

export type PermissionSpecInput = z.input<typeof spec>;

function userRef(name: string, namespace: string | undefined): ObjectRef {
  return { apiVersion: API_VERSION, kind: "User", name, namespace };
}

/** The Users that have this name in RabbitMQ, or may turn out to, since their Secret cannot be read offline. */
function usersNamed(username: string, all: readonly Manifest[]): ObjectRef[] {
  const users = all.filter((each): each is UserManifest => each.apiVersion === API_VERSION && each.kind === "User");
  const secrets = new Map(all.filter(isSecret).map((each) => [keyOf(refOf(each)), each as KubeObject]));
  return users
    .filter((user) => {
      const source = importRefOf(user);
      const name = source ? valuesOf(secrets.get(keyOf(source))).username : generatedUsername(user.metadata);
      return name === undefined || name === username;
    })
    .map(refOf);
}

export const permission: Description<z.output<typeof spec>> = {
  kind: "Permission",
  spec,
  check({ user, userReference }) {
    if (user && userReference) {
      return [refusal(["spec", "userReference"], "It has both user and userReference.", "Keep one of the two.")];
    }
    return user || userReference ? [] : [refusal(["spec"], "It names no user.", "Set user or userReference.")];
  },
  address({ spec: { user, vhost }, login }) {
    const name = user ?? login?.username;
    return name === undefined ? undefined : { type: "permission", vhost, name };
  },
  settings: ({ permissions }) => ({ permissions }),
  async read(api, address) {
    const live = await api.get<Permissions>(pathOf(address));
    return live && { permissions: { configure: live.configure, write: live.write, read: live.read } };
  },
  write: (api, address, { spec: { permissions } }) => api.send("PUT", pathOf(address), permissions),
  async risksOfWrite({ address, spec, live }, { observer }) {
    if (!live) return [];
    const { vhost, name: user } = address as NamedAddress;
    const names = (await observer.targets(vhost)).map(({ name }) => name);
    return narrowing(user, live.permissions as Permissions, spec.permissions, names);
  },
  async risksOfRemoval(address, { observer }) {
    const { vhost, name: user } = address as NamedAddress;
    const isIt = (each: Client) => each.user === user && each.vhost === vhost;
    const { length } = (await observer.connections()).filter(isIt);
    // Even one that allows nothing lets a user with a tag see the vhost.
    const matters =
      (await observer.permissions()).filter(isIt).some(grantsAny) || (await observer.tagsOf(user)).length > 0;
    const what = `lock user ${user} out of vhost ${vhost}`;
    return matters || length > 0 ? [{ what, cause: `it has ${counted(length, "connection")} there` }] : [];
  },
  needs: ({ metadata, spec: { user, userReference } }, all) =>
    userReference ? [userRef(userReference.name, metadata.namespace)] : usersNamed(user!, all),
  async login({ metadata: { namespace }, spec: { userReference } }, lookup) {
    if (!userReference) return { findings: [] };
    const metadata = { name: userReference.name, namespace };
    const declared = lookup.declared(userRef(metadata.name, namespace)) as UserManifest | undefined;
    const username = declared
      ? (await loginOf(declared, lookup)).login.username
      : valuesOf(await lookup.live(credentialsRefOf(metadata))).username;
    const message = `There is no User ${metadata.name}, and no Secret ${credentialsRefOf(metadata).name} that one made.`;
    const unknown = refusal(
      ["spec", "userReference"],
      message,
      "Add the User, or name a broker's user with spec.user.",
    );
    return {
      login: { username: username || generatedUsername(metadata) },
      findings: username || lookup.openEnded ? [] : [unknown],
    };
  },
};
