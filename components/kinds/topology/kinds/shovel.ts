import { mapValues, omit } from "es-toolkit/object";
import { z } from "zod";
import { type Finding, refusal } from "../../../core/findings.ts";
import { refOf } from "../../../core/objects.ts";
import { explained, optionalText, strictObject } from "../../../kubernetes/schema/values.ts";
import { type NamedAddress, pathOf } from "../address.ts";
import type { Description } from "../description.ts";
import type { Risk } from "../guards/risks.ts";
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
  API_VERSION,
  deletionPolicy,
  localReference,
  nameInBroker,
  rabbitmqClusterReference,
  table,
  vhostName,
} from "../schema.ts";

const protocol = z.enum(["amqp091", "amqp10"]).optional();
const deleteAfter = z
  .string()
  .refine(
    (text) => /^(never|queue-length|\d{1,9})?$/.test(text),
    explained("This is no time to stop.", 'Write "never", "queue-length" or a count of messages, in quotes.'),
  )
  .optional();

const spec = strictObject({
  /** The name in RabbitMQ. Changing it makes a new shovel and removes the old one. Required. */
  name: nameInBroker,
  /** A change makes a new shovel and removes the old one. Default: `/`. */
  vhost: vhostName,
  /** A Secret with `srcUri` and `destUri`, each a list with commas. A change of host needs approval. Required. */
  uriSecret: localReference,
  /** Any other can lose messages, so a change to one needs approval. Default: `on-confirm`. */
  ackMode,
  /** The older name of `srcPrefetchCount`. A change restarts the shovel. Default: the broker's. */
  prefetchCount: amount,
  /** In seconds. A change restarts the shovel. Default: the broker's. */
  reconnectDelay: amount,
  /** The older name of `destAddForwardHeaders`. A change restarts the shovel. Default: false. */
  addForwardHeaders: z.boolean().optional(),
  /** The older name of `srcDeleteAfter`. A change runs the shovel again. Default: `never`. */
  deleteAfter,
  /** A change restarts the shovel. Default: `amqp091`. */
  srcProtocol: protocol,
  /** A change needs approval. Required, unless there is `srcExchange` or `srcAddress`. */
  srcQueue: optionalText,
  /** For a queue that the shovel has to declare. A change restarts the shovel. Default: none. */
  srcQueueArgs: table.optional(),
  /** Read through a queue of the shovel's own. A change needs approval. Default: none. */
  srcExchange: optionalText,
  /** What that queue is bound with. A change needs approval. Default: empty. */
  srcExchangeKey: optionalText,
  /** A change needs approval. Required with `amqp10`. */
  srcAddress: optionalText,
  /** With `queue-length` or a count it runs once and deletes itself. A change runs it again. Default: `never`. */
  srcDeleteAfter: deleteAfter,
  /** The messages that may be in transit. A change restarts the shovel. Default: the broker's. */
  srcPrefetchCount: amount,
  /** A change restarts the shovel. Default: none. */
  srcConsumerArgs: table.optional(),
  /** A change restarts the shovel. Default: `amqp091`. */
  destProtocol: protocol,
  /** A change needs approval. Default: each message's own exchange and key. */
  destQueue: optionalText,
  /** For a queue that the shovel has to declare. A change restarts the shovel. Default: none. */
  destQueueArgs: table.optional(),
  /** A change needs approval. Default: each message's own. */
  destExchange: optionalText,
  /** A change needs approval. Default: each message's own. */
  destExchangeKey: optionalText,
  /** A change needs approval. Required with `amqp10`. */
  destAddress: optionalText,
  /** Adds `x-shovelled` to each message. A change restarts the shovel. Default: false. */
  destAddForwardHeaders: z.boolean().optional(),
  /** Adds `x-shovelled-timestamp`. A change restarts the shovel. Default: false. */
  destAddTimestampHeader: z.boolean().optional(),
  /** Properties to overwrite, with `amqp091`. A change restarts the shovel. Default: none. */
  destPublishProperties: table.optional(),
  /** Properties to overwrite, with `amqp10`. A change restarts the shovel. Default: none. */
  destProperties: table.optional(),
  /** With `amqp10`. A change restarts the shovel. Default: none. */
  destApplicationProperties: table.optional(),
  /** With `amqp10`. A change restarts the shovel. Default: none. */
  destMessageAnnotations: table.optional(),
  /** `retain` leaves the shovel when its manifest is removed. A change is safe. Default: `delete`. */
  deletionPolicy,
  /** Its broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
});

type Spec = z.output<typeof spec>;
export type ShovelSpecInput = z.input<typeof spec>;

const ROUTE = ["src", "dest"].flatMap((end) =>
  ["queue", "exchange", "exchange-key", "address"].map((key) => `${end}-${key}`),
);

function definitionOf(given: Spec): Value {
  const value = valueOf(omit(given, ["name", "vhost", "uriSecret", "deletionPolicy", "rabbitmqClusterReference"]));
  return mapValues(value, (each, key) =>
    key.endsWith("delete-after") && /^\d/.test(String(each)) ? Number(each) : each,
  );
}

function* check(given: Spec): Generator<Finding> {
  for (const end of ["src", "dest"] as const) {
    if (given[`${end}Protocol`] === "amqp10" && !given[`${end}Address`])
      yield refusal(["spec", `${end}Address`], "This is required with amqp10.", "Add it.");
    if (given[`${end}Queue`] && given[`${end}Exchange`])
      yield refusal(["spec", `${end}Exchange`], "An end is a queue or an exchange.", "Keep one of the two.");
  }
  if (!given.srcQueue && !given.srcExchange && !given.srcAddress)
    yield refusal(["spec"], "It has no source.", "Set srcQueue, srcExchange or srcAddress.");
}

function endOf(value: Value, end: "src" | "dest"): string {
  const sort = ["queue", "exchange", "address"].find((each) => value[`${end}-${each}`]);
  return sort ? `${sort} ${String(value[`${end}-${sort}`])}` : "each message's own exchange";
}

/** A shovel from an exchange reads through a queue that goes when it stops. */
function lossOfStop(value: Value): Risk[] {
  const what = `discard what the shovel has taken from ${endOf(value, "src")} and not passed on`;
  return value["src-exchange"] && !value["src-queue"] ? [{ what }] : [];
}

export const shovel: Description<Spec> = {
  kind: "Shovel",
  mayBePassedOn: true,
  spec,
  plugin: "rabbitmq_shovel",
  check: (given) => [...check(given)],
  address: ({ spec: { vhost, name } }) => ({ type: "shovel", vhost, name }),
  reads: ({ uriSecret }) => ({ field: "uriSecret", name: uriSecret.name, keys: ["srcUri", "destUri"] }),
  settings: (given) => ({ srcUri: RIGHT_URIS, destUri: RIGHT_URIS, value: definitionOf(given) }),
  keep: ({ deletionPolicy }) => ({ always: deletionPolicy === "retain" }),
  runsOnce: (given) => (given.srcDeleteAfter || given.deleteAfter || "never") !== "never",
  async read(api, address, { values }) {
    const { value } = (await api.get<{ value: Value }>(pathOf(address))) ?? {};
    return (
      value && {
        srcUri: standingOfUris(value["src-uri"], values?.srcUri),
        destUri: standingOfUris(value["dest-uri"], values?.destUri),
        value: withoutZeros(omit(value, ["src-uri", "dest-uri"])),
      }
    );
  },
  write: (api, address, { spec: given, values }) =>
    api.send("PUT", pathOf(address), {
      value: { ...definitionOf(given), "src-uri": urisIn(values!.srcUri), "dest-uri": urisIn(values!.destUri) },
    }),
  trouble: (api, { vhost, name }) => troubleOfLinks(api, "shovels", vhost, (link) => link.name === name),
  async risksOfWrite({ spec: given, live }) {
    const value = definitionOf(given);
    const isNew = (key: string) => !live || changes(live, value, key);
    const [from, to] = [endOf(value, "src"), endOf(value, "dest")];
    const isRerouted = !!live && (ROUTE.some(isNew) || live.srcUri === "others" || live.destUri === "others");
    const isCareless = (given.ackMode ?? "on-confirm") !== "on-confirm" && isNew("ack-mode");
    // Where it leads may be another broker, whose routes cannot be seen.
    const mayDrop = !live && !!given.srcQueue && !given.destQueue && !given.destAddress;
    return [
      ...(live ? lossOfStop(live.value as Value) : []),
      ...(isRerouted ? [{ what: `move messages from ${from} to ${to}, which is another way than now` }] : []),
      ...(mayDrop ? [{ what: `empty ${from} into ${to}, which drops what it cannot route` }] : []),
      ...(isCareless
        ? [{ what: `lose messages of ${from} whenever a connection fails`, cause: `ackMode ${given.ackMode}` }]
        : []),
    ];
  },
  async risksOfRemoval(address, { observer }) {
    const value = await observer.parameter(address as NamedAddress);
    return [
      { what: `stop moving messages from ${endOf(value, "src")} to ${endOf(value, "dest")}` },
      ...lossOfStop(value),
    ];
  },
  // A shovel declares a missing queue itself, and as a classic one. Its ends may be on any broker.
  needs: ({ spec: { srcQueue, destQueue, srcExchange, destExchange } }, all) =>
    all
      .filter(({ apiVersion, kind, ...rest }) => {
        const names = { Queue: [srcQueue, destQueue], Exchange: [srcExchange, destExchange] }[kind];
        return apiVersion === API_VERSION && names?.includes((rest as { spec?: { name?: string } }).spec?.name);
      })
      .map(refOf),
};
