import { omit } from "es-toolkit/object";
import { z } from "zod";
import { optionalText, strictObject } from "../../../kubernetes/schema/values.ts";
import { type NamedAddress, pathOf } from "../address.ts";
import type { Description } from "../description.ts";
import { listOf, type Risk } from "../guards/risks.ts";
import type { Observer } from "../observe/index.ts";
import {
  changes,
  RIGHT_URIS,
  standingOfUris,
  troubleOfLinks,
  urisIn,
  type Value,
  valueOf,
  withoutZeros,
} from "../parameters.ts";
import {
  ackMode,
  amount,
  deletionPolicy,
  localReference,
  nameInBroker,
  rabbitmqClusterReference,
  vhostName,
} from "../schema.ts";

const spec = strictObject({
  /** The upstream's name, which a Policy refers to. Changing it makes a new one and removes the old. Required. */
  name: nameInBroker,
  /** A change makes a new upstream and removes the old one. Default: `/`. */
  vhost: vhostName,
  /** A Secret with `uri`, a list with commas. A change restarts the links. Required. */
  uriSecret: localReference,
  /** The messages that may be in transit. A change restarts the links. Default: the broker's. */
  "prefetch-count": amount,
  /** Any other can lose messages, so a change to one needs approval. Default: `on-confirm`. */
  ackMode,
  /** The milliseconds that an upstream buffer outlasts its link. A change restarts the links. Default: for ever. */
  expires: amount,
  /** The milliseconds that a message may wait in that buffer. A change restarts the links. Default: for ever. */
  messageTTL: amount,
  /** The links that a message may cross. A change restarts the links. Default: 1. */
  maxHops: amount,
  /** In seconds. A change restarts the links. Default: the broker's. */
  reconnectDelay: amount,
  /** Keeps each message's `user-id`. A change restarts the links. Default: false. */
  trustUserId: z.boolean().optional(),
  /** The upstream exchange. A change needs approval while it is in use. Default: that of the same name. */
  exchange: optionalText,
  /** The upstream queue. A change needs approval while it is in use. Default: that of the same name. */
  queue: optionalText,
  /** Of the upstream buffer, which a change deletes. Default: `classic`. */
  queueType: z.enum(["classic", "quorum"]).optional(),
  /** `never` keeps the buffer when a link stops. A change restarts the links. Default: it is deleted. */
  resourceCleanupMode: z.enum(["default", "never"]).optional(),
  /** `retain` leaves the upstream when its manifest is removed. A change is safe. Default: `delete`. */
  deletionPolicy,
  /** Its broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
});

type Spec = z.output<typeof spec>;
export type FederationSpecInput = z.input<typeof spec>;

const definitionOf = (given: Spec) =>
  valueOf(omit(given, ["name", "vhost", "uriSecret", "deletionPolicy", "rabbitmqClusterReference"]));

/** The policies that may use it. Any set of upstreams counts. */
async function usersOf({ vhost, name }: NamedAddress, observer: Observer) {
  const { policies } = await observer.landscape(vhost);
  return policies.filter(
    ({ definition }) => definition["federation-upstream"] === name || definition["federation-upstream-set"],
  );
}

export const federation: Description<Spec> = {
  kind: "Federation",
  mayBePassedOn: true,
  spec,
  plugin: "rabbitmq_federation",
  address: ({ spec: { vhost, name } }) => ({ type: "federation", vhost, name }),
  reads: ({ uriSecret }) => ({ field: "uriSecret", name: uriSecret.name, keys: ["uri"] }),
  settings: (given) => ({ uri: RIGHT_URIS, value: definitionOf(given) }),
  keep: ({ deletionPolicy }) => ({ always: deletionPolicy === "retain" }),
  async read(api, address, { values }) {
    const { value } = (await api.get<{ value: Value }>(pathOf(address))) ?? {};
    return value && { uri: standingOfUris(value.uri, values?.uri), value: withoutZeros(omit(value, ["uri"])) };
  },
  write: (api, address, { spec: given, values }) =>
    api.send("PUT", pathOf(address), { value: { ...definitionOf(given), uri: urisIn(values!.uri) } }),
  trouble: (api, { vhost, name }) => troubleOfLinks(api, "federation-links", vhost, (link) => link.upstream === name),
  async risksOfWrite({ address, spec: given, live }, { observer }) {
    const users = live ? await usersOf(address as NamedAddress, observer) : [];
    if (!live || users.length === 0) return [];
    const [value, cause] = [definitionOf(given), `it is used by policy ${listOf(users.map(({ name }) => name))}`];
    const isChanged = (...keys: string[]) => keys.some((key) => changes(live, value, key));
    const keepsBuffer =
      (live.value as Value)["resource-cleanup-mode"] === "never" && !isChanged("queue-type", "expires", "message-ttl");
    const hasBuffer = users.some(({ applyTo }) => applyTo === "all" || applyTo === "exchanges");
    const isCareless = isChanged("ack-mode") && (given.ackMode ?? "on-confirm") !== "on-confirm";
    const risks = [
      hasBuffer && !keepsBuffer && `discard what waits upstream for the exchanges of ${given.name}`,
      (live.uri === "others" || isChanged("exchange", "queue")) &&
        `stop taking messages from where ${given.name} does now`,
      isCareless && `lose messages of ${given.name} whenever a connection fails`,
    ];
    return risks.flatMap((what): Risk | [] => (what ? { what, cause } : []));
  },
  async risksOfRemoval(address, { observer }) {
    const names = (await usersOf(address as NamedAddress, observer)).map(({ name }) => name);
    const what = `stop taking messages from upstream ${(address as NamedAddress).name}, and discard what waits there`;
    return names.length > 0 ? [{ what, cause: `it is used by policy ${listOf(names)}` }] : [];
  },
};
