import { isEqual } from "es-toolkit/predicate";
import { z } from "zod";
import { refOf } from "../../../core/objects.ts";
import { strictObject } from "../../../kubernetes/schema/values.ts";
import { type NamedAddress, pathOf } from "../address.ts";
import type { Description } from "../description.ts";
import { checkGrantee, type Grant, granteeShape, loginOfGrantee, usersOfGrantee } from "../grantee.ts";
import { grantsAny, narrowing, type Permissions } from "../guards/access.ts";
import { counted } from "../guards/risks.ts";
import type { Client } from "../observe/index.ts";
import { API_VERSION, nameInBroker, rabbitmqClusterReference } from "../schema.ts";

const pattern = z.string().default("");

const spec = strictObject({
  ...granteeShape,
  /** A change makes a new permission and removes the old one. Required. */
  vhost: nameInBroker,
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

export const permission: Description<z.output<typeof spec>> = {
  kind: "Permission",
  spec,
  check: checkGrantee,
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
  // Its topic permissions come first and go last, so that it never has more keys than they allow.
  needs(manifest, all) {
    const isFor = ({ spec: { user, userReference } }: Grant) =>
      isEqual([user, userReference], [manifest.spec.user, manifest.spec.userReference]);
    const topics = all.filter((each) => each.apiVersion === API_VERSION && each.kind === "TopicPermission") as Grant[];
    return [...usersOfGrantee(manifest, all), ...topics.filter(isFor).map(refOf)];
  },
  login: loginOfGrantee,
};
