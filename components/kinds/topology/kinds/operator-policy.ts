import { z } from "zod";
import { strictObject } from "../../../kubernetes/schema/values.ts";
import type { Description } from "../description.ts";
import { policyDescription, policyShape } from "./policy.ts";

const spec = strictObject({
  ...policyShape,
  /** A change that could lose messages needs approval. Default: `queues`. */
  applyTo: z.enum(["queues", "classic_queues", "quorum_queues", "streams"]).default("queues"),
});

export type OperatorPolicySpecInput = z.input<typeof spec>;

export const operatorPolicy: Description<z.output<typeof spec>> = {
  ...policyDescription("operatorPolicy"),
  kind: "OperatorPolicy",
  mayBePassedOn: true,
  spec,
};
