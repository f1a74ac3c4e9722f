/** What is lost when plugins are disabled. A loss is a phrase that follows "would". */
import { difference } from "es-toolkit/array";
import type { Definitions, QueueInfo } from "../broker.ts";

export const DELAYED = /^rabbitmq_delayed_message/;
export const MQTT = /^rabbitmq_(web_)?mqtt/;

interface Usage {
  queues: QueueInfo[];
  definitions: Definitions;
}

interface Feature {
  /** The plugins that provide it, those that depend on its own included. */
  from: RegExp;
  /** What the broker has of it, in the plural. */
  things: string;
  count(usage: Usage): number;
}

function exchangesOf(from: RegExp, type: string): Feature {
  const count = ({ definitions }: Usage) => definitions.exchanges.filter((each) => each.type === type).length;
  return { from, things: `${type} exchanges`, count };
}

function parametersOf(from: RegExp, component: string, things: string): Feature {
  const count = ({ definitions }: Usage) =>
    definitions.parameters.filter((each) => each.component === component).length;
  return { from, things, count };
}

const FEATURES: Feature[] = [
  exchangesOf(DELAYED, "x-delayed-message"),
  exchangesOf(/^rabbitmq_consistent_hash_exchange$/, "x-consistent-hash"),
  exchangesOf(/^rabbitmq_jms_topic_exchange$/, "x-jms-topic"),
  exchangesOf(/^rabbitmq_random_exchange$/, "x-random"),
  exchangesOf(/^rabbitmq_recent_history_exchange$/, "x-recent-history"),
  exchangesOf(/^rabbitmq_sharding$/, "x-modulus-hash"),
  {
    from: /^rabbitmq_sharding$/,
    things: "sharding policies",
    count: ({ definitions }) => definitions.policies.filter(({ definition }) => "shards-per-node" in definition).length,
  },
  {
    from: /^rabbitmq_event_exchange$/,
    things: "bindings to amq.rabbitmq.event",
    count: ({ definitions }) => definitions.bindings.filter(({ source }) => source === "amq.rabbitmq.event").length,
  },
  parametersOf(/^rabbitmq_shovel/, "shovel", "shovels"),
  parametersOf(/^rabbitmq_(exchange_)?federation(?!_common)/, "federation-upstream", "federation upstreams"),
  parametersOf(/^rabbitmq_(queue_)?federation(?!_common)/, "federation-upstream", "federation upstreams"),
  {
    from: /^rabbitmq_stream(?!_common)/,
    things: "streams for stream clients",
    count: ({ queues }) => queues.filter(({ type }) => type === "stream").length,
  },
  {
    from: MQTT,
    things: "MQTT sessions",
    count: ({ queues }) => queues.filter(({ name }) => name.startsWith("mqtt-subscription-")).length,
  },
];

/** RabbitMQ's own plugins that keep no messages or definitions. */
const STATELESS =
  /^rabbitmq_(amqp1_0|auth_\w+|aws|management(_agent)?|peer_discovery_\w+|prometheus|(web_)?stomp(_examples)?|top|tracing|trust_store|web_dispatch|\w+_common)$/;

function featuresLost(from: string[], to: string[]): Feature[] {
  const has = (plugins: string[], feature: Feature) => plugins.some((name) => feature.from.test(name));
  return FEATURES.filter((feature) => has(from, feature) && !has(to, feature));
}

function strangersLost(from: string[], to: string[]): string[] {
  const isKnown = (name: string) => STATELESS.test(name) || FEATURES.some((feature) => feature.from.test(name));
  return difference(from, to)
    .filter((name) => !isKnown(name))
    .toSorted();
}

/** Whether only the brokers can tell what going from one list to the other loses. */
export function mayBeInUse(from: string[], to: string[]): boolean {
  return featuresLost(from, to).length > 0;
}

/** `count` is unset if it is unknown. */
export function delayedLoss(count: number | undefined): string[] {
  if (count === undefined) return ["risk delayed messages that cannot be counted"];
  return count > 0 ? [`discard ${count} delayed messages`] : [];
}

export function pluginLosses(
  from: string[],
  to: string[],
  { queues, definitions, delayed }: Partial<Usage> & { delayed?: number },
): string[] {
  const features = featuresLost(from, to);
  const broken = features.flatMap(({ things, count }) => {
    if (!queues || !definitions) return `risk ${things} that cannot be counted`;
    const found = count({ queues, definitions });
    return found > 0 ? `put ${found} ${things} out of use` : [];
  });
  return [
    ...(features.some((feature) => feature.from === DELAYED) ? delayedLoss(delayed) : []),
    ...new Set(broken),
    ...strangersLost(from, to).map((name) => `risk whatever the plugin ${name} keeps`),
  ];
}
