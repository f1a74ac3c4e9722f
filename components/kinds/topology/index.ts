import type { Kind } from "../../core/kind.ts";
import { topologyKind } from "./kind.ts";
import { binding } from "./kinds/binding.ts";
import { exchange } from "./kinds/exchange.ts";
import { federation } from "./kinds/federation.ts";
import { operatorPolicy } from "./kinds/operator-policy.ts";
import { permission } from "./kinds/permission.ts";
import { policy } from "./kinds/policy.ts";
import { queue } from "./kinds/queue.ts";
import { schemaReplication } from "./kinds/schema-replication.ts";
import { shovel } from "./kinds/shovel.ts";
import { superStream } from "./kinds/super-stream.ts";
import { topicPermission } from "./kinds/topic-permission.ts";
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
  operatorPolicy: topologyKind(operatorPolicy),
  topicPermission: topologyKind(topicPermission),
  shovel: topologyKind(shovel),
  federation: topologyKind(federation),
  superStream: topologyKind(superStream),
  schemaReplication: topologyKind(schemaReplication),
};

export const topologyKinds: Kind[] = Object.values(TOPOLOGY);
