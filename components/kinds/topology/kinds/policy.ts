import { z } from "zod";
import { refusal } from "../../../core/findings.ts";
import { strictObject } from "../../../kubernetes/schema/values.ts";
import { pathOf } from "../address.ts";
import type { Description } from "../description.ts";
import { risksOfPolicy } from "../guards/policies/judge.ts";
import { nameInBroker, rabbitmqClusterReference, table, vhostName } from "../schema.ts";

export const policyShape = {
  /** The name in RabbitMQ. Changing it makes a new policy and removes the old one. Required. */
  name: nameInBroker,
  /** A change makes a new policy and removes the old one. Default: `/`. */
  vhost: vhostName,
  /**
   * A regular expression for the names that it applies to. A change that could lose messages needs approval.
   * Required.
   */
  pattern: z.string(),
  /** A change that could lose messages needs approval. Default: `all`. */
  applyTo: z.enum(["queues", "classic_queues", "quorum_queues", "streams", "exchanges", "all"]).default("all"),
  /**
   * Of the policies that match, only the highest applies. A change that could lose messages needs approval. Default:
   * 0.
   */
  priority: z.int().default(0),
  /** Keys such as `message-ttl`. A change that could lose messages needs approval. Required. */
  definition: table,
  /** Its broker. A change makes it there, and removes it from the old one. Required. */
  rabbitmqClusterReference,
};
const spec = strictObject(policyShape);

export type PolicySpecInput = z.input<typeof spec>;

type Spec = z.output<typeof spec>;

const settingsOf = ({ pattern, applyTo, priority, definition }: Spec) => ({ pattern, applyTo, priority, definition });

/** All that the two sorts of policy share. */
export const policyDescription = <Own extends Spec>(
  type: "policy" | "operatorPolicy",
): Omit<Description<Own>, "kind" | "spec"> => ({
  check: ({ definition }) =>
    Object.keys(definition).length > 0
      ? []
      : [refusal(["spec", "definition"], "RabbitMQ takes no empty policy.", "Add a key, such as message-ttl.")],
  address: ({ spec: { vhost, name } }) => ({ type, vhost, name }),
  settings: settingsOf,
  async read(api, address) {
    const live = await api.get<Record<string, unknown>>(pathOf(address));
    return live && { ...live, applyTo: live["apply-to"] };
  },
  write: (api, address, { spec: { pattern, applyTo, priority, definition } }) =>
    api.send("PUT", pathOf(address), { pattern, "apply-to": applyTo, priority, definition }),
  risksOfWrite: ({ address, spec }, scene) => risksOfPolicy({ address, settings: settingsOf(spec) }, scene),
  risksOfRemoval: (address, scene) => risksOfPolicy({ address }, scene),
  sweeping: true,
});

export const policy: Description<Spec> = { ...policyDescription("policy"), kind: "Policy", spec };
