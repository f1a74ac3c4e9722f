/** What a removal does with something that the broker has. Pure. */
import { sumBy } from "es-toolkit/math";
import type { QueueInfo } from "../rabbitmq/broker.ts";
import type { Keep } from "./description.ts";

export interface Contents {
  /** The queues that would go. Missing when the broker did not list them. */
  queues?: Pick<QueueInfo, "type" | "messages">[];
  inUse?: boolean;
}

export type Fate =
  | { is: "delete" }
  /** `loss` completes "it holds". */
  | { is: "lose"; loss: string }
  | { is: "keep"; why: string };

export function fateOf({ queues, inUse }: Contents, keep: Keep): Fate {
  if (keep.withConsumers && inUse) return { is: "keep", why: "it has consumers, and deleteIfUnused is set" };
  const loss = lossOf(queues);
  if (!loss) return { is: "delete" };
  return keep.withMessages ? { is: "keep", why: `it holds ${loss}, and deleteIfEmpty is set` } : { is: "lose", loss };
}

function lossOf(queues: Contents["queues"]): string | undefined {
  if (!queues || queues.some(({ messages }) => messages === undefined)) return "an unknown number of messages";
  const total = sumBy(queues, ({ messages = 0 }) => messages);
  return total > 0 ? `${total} message${total === 1 ? "" : "s"}` : undefined;
}
