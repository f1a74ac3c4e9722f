import { z } from "zod";
import { explained, strictObject } from "../../kubernetes/api/values.ts";
import { pathOf } from "../address.ts";
import { tagList } from "../compare.ts";
import type { Description } from "../description.ts";
import { effectiveLimits, readLimits, writeLimits } from "../limits.ts";
import { brokerName, deletionPolicy, limit, rabbitmqClusterReference } from "../schema.ts";

const tag = z
  .string()
  .refine(
    (text) => text !== "" && text === text.trim() && !text.includes(","),
    explained(
      "RabbitMQ would split or trim this tag.",
      "Write one tag an item, with no comma and no space at its ends.",
    ),
  );

const spec = strictObject({
  /** The name in RabbitMQ. Changing it makes a new vhost and removes the old one. */
  name: brokerName,
  /** Turns on the firehose tracer. Default: false. */
  tracing: z.boolean().default(false),
  /** Default: none. */
  tags: z.array(tag).default([]),
  /** The type of queues that name none. Default: left as the broker has it. */
  defaultQueueType: z.enum(["quorum", "classic", "stream"]).optional(),
  /** Default: no limits. */
  limits: strictObject({ connections: limit, queues: limit }).optional(),
  /** `retain` leaves the vhost when its manifest is removed. Default: `delete`. */
  deletionPolicy,
  rabbitmqClusterReference,
});

export type VhostSpecInput = z.input<typeof spec>;

interface LiveVhost {
  description?: string;
  tracing: boolean;
  tags?: string[];
  default_queue_type?: string;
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
};
