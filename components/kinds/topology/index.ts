import type { Kind } from "../../core/kind.ts";
import { topologyKind } from "./kind.ts";
import { binding } from "./kinds/binding.ts";
import { exchange } from "./kinds/exchange.ts";
import { permission } from "./kinds/permission.ts";
import { policy } from "./kinds/policy.ts";
import { queue } from "./kinds/queue.ts";
import { user } from "./kinds/user.ts";
import { vhost } from "./kinds/vhost.ts";

export const TOPOLOGY = {
  vhost: topologyKind(vhost),
  user: topologyKind(user),
  permission: topologyKind(permission),
  policy: topologyKind(policy),
  queue: topologyKind(queue),
  exchange: topologyKind(exchange),
  binding: topologyKind(binding),
};

export const topologyKinds: Kind[] = Object.values(TOPOLOGY);
