import { sumBy } from "es-toolkit/math";
import { z } from "zod";
import { strictObject } from "../../../kubernetes/schema/values.ts";
import { type Address, pathOf } from "../address.ts";
import type { Description, Scene } from "../description.ts";
import { tagList } from "../guards/compare.ts";
import { isRemovedBy } from "../guards/edits.ts";
import { counted, listOf, type Risk } from "../guards/risks.ts";
import { mayHoldMessages } from "../guards/routes.ts";
import { effectiveLimits, type Limits, readLimits, risksOfLimits, writeLimits } from "../limits.ts";
import { deletionPolicy, limit, nameInBroker, rabbitmqClusterReference, tag } from "../schema.ts";

const spec = strictObject({
  /** The name in RabbitMQ. Changing it makes a new vhost and removes the old one. Required. */
  name: nameInBroker,
  /** Turns on the firehose tracer. A change is safe. Default: false. */
  tracing: z.boolean().default(false),
  /** A change is safe. Default: none. */
  tags: z.array(tag).default([]),
  /**
   * The type of queues that name none. A change over existing queues needs approval. Default: left as the broker has
   * it.
   */
  defaultQueueType: z.enum(["quorum", "classic", "stream"]).optional(),
  /** A change to one that is reached already needs approval. Default: no limits. */
  limits: strictObject({
    /** -1 means none. Default: none. */
    connections: limit,
    /** -1 means none. Default: none. */
    queues: limit,
  }).optional(),
  /** `retain` leaves the vhost when its manifest is removed. A change is safe. Default: `delete`. */
  deletionPolicy,
  /** Its broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
});

export type VhostSpecInput = z.input<typeof spec>;

interface LiveVhost {
  description?: string;
  tracing: boolean;
  tags?: string[];
  default_queue_type?: string;
}

/** All that goes with a vhost. */
async function contentsOf(vhost: string, { observer, username, others }: Scene): Promise<Risk[]> {
  const { targets, policies, operatorPolicies } = await observer.landscape(vhost);
  const queues = targets.filter(({ kind }) => kind === "queue").map(({ name }) => name);
  const exchanges = targets.filter(({ kind, name }) => kind === "exchange" && !name.startsWith("amq."));
  const things = Object.entries({
    exchanges: exchanges.map(({ name }) => name),
    "the bindings from": (await observer.bindings(vhost)).map(({ source }) => source),
    policies: [...policies, ...operatorPolicies].map(({ name }) => name),
    parameters: await observer.parameters(vhost),
    "the permissions of": (await observer.permissions()).flatMap((each) =>
      each.vhost === vhost && each.user !== username ? each.user : [],
    ),
  }).flatMap(([kind, names]) => (names.length > 0 ? `delete ${kind} ${listOf(names)}` : []));
  const { length: connections } = (await observer.connections()).filter((each) => each.vhost === vhost);
  if (queues.length + things.length + connections === 0) return [];

  const loads = await observer.loads(vhost);
  const total = sumBy(queues, (name) => loads.get(name)?.messages ?? NaN);
  const leaves = isRemovedBy(others);
  const messages: Risk = {
    what: `discard ${counted(Number.isNaN(total) ? undefined : total, "message")} in ${counted(queues.length, "queue")}`,
    // Those that the server names come and go.
    cause: listOf(queues.filter((name) => !name.startsWith("amq."))),
    discards: total !== 0,
    endangers: queues.some((name) => !leaves({ type: "queue", vhost, name })),
  };
  return [
    ...(queues.length > 0 ? [messages] : []),
    ...things.map((what) => ({ what, endangers: exchanges.some(mayHoldMessages) })),
    { what: `close ${counted(connections, "connection")}` },
  ];
}

export const vhost: Description<z.output<typeof spec>> = {
  kind: "Vhost",
  spec,
  address: ({ spec: { name } }) => ({ type: "vhost", name }),
  settings: ({ tracing, tags, defaultQueueType, limits }) => ({
    tracing,
    tags: tagList(tags),
    defaultQueueType,
    limits: effectiveLimits(limits),
  }),
  keep: ({ deletionPolicy }) => ({ always: deletionPolicy === "retain" }),
  async read(api, address, { spec: { name } }) {
    const live = await api.get<LiveVhost>(pathOf(address));
    if (!live) return undefined;
    const limits = await readLimits(api, "vhost", name);
    return { tracing: live.tracing, tags: tagList(live.tags), defaultQueueType: live.default_queue_type, limits };
  },
  async write(api, address, { spec: { name, tracing, tags, defaultQueueType, limits } }) {
    // A manifest has no description, and a request without one would clear it.
    const { description } = (await api.get<LiveVhost>(pathOf(address))) ?? {};
    const body = { description, tracing, tags: tags.join(","), default_queue_type: defaultQueueType };
    await api.send("PUT", pathOf(address), body);
    await writeLimits(api, "vhost", name, limits);
  },
  async risksOfWrite({ spec: { name, limits, defaultQueueType }, live }, { observer }) {
    if (!live) return [];
    const queues = (await observer.targets(name)).filter(({ kind }) => kind === "queue");
    const risks = await risksOfLimits(`vhost ${name}`, live.limits as Limits, limits, {
      connections: async () => (await observer.connections()).filter(({ vhost }) => vhost === name),
      queues: async () => queues,
    });
    const former = ["quorum", "stream"].find((type) => type === live.defaultQueueType) ?? "classic";
    const stranded = queues.filter(({ type }) => type === former && type !== (defaultQueueType ?? former));
    const what = `refuse clients that declare any of ${counted(stranded.length, `${former} queue`)} without its type`;
    return stranded.length > 0 ? [...risks, { what, cause: `the default becomes ${defaultQueueType}` }] : risks;
  },
  risksOfRemoval: (address, scene) => contentsOf((address as Extract<Address, { name: string }>).name, scene),
};
